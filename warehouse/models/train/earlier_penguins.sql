-- The tree learns from two seasons, and is judged on the third.
SELECT * FROM {{ ref('penguins') }} WHERE year < 2009
