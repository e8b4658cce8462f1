SELECT segment, rate AS training_rate, count(*) AS loans, avg(CASE WHEN risk = 'bad' THEN 1 ELSE 0 END) AS held_out_rate
FROM {{ ref('scored_loans') }} JOIN {{ ref('risk_segments') }} USING (leaf)
GROUP BY segment, rate
ORDER BY rate DESC
