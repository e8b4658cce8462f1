SELECT * FROM {{ ref('loans') }} WHERE fold = 0
