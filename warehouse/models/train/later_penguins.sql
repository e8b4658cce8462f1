SELECT * FROM {{ ref('penguins') }} WHERE year = 2009
