-- The tree learns from four fifths of the loans, and is judged on the rest.
SELECT * FROM {{ ref('loans') }} WHERE fold <> 0
