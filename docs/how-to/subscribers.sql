-- Made-up subscribers for churn.md. In any month 3% leave, but 30% of the new ones on a monthly contract,
-- and 15% of those who called support three times or more.
WITH facts AS (
    SELECT
        100000 + n AS subscriber_id,
        DATE '2025-01-01' + to_months((n % 12)::INTEGER) AS month,
        ['monthly', 'monthly', 'one year', 'two years'][1 + (hash(n || 'contract') % 4)::INTEGER] AS contract,
        1 + (hash(n || 'tenure') % 36)::INTEGER AS tenure,
        bit_count(hash(n || 'calls') % 16) AS support_calls,
        20 + (hash(n || 'bill') % 8000) / 100 AS bill,
        ['north', 'south', 'east', 'west'][1 + (hash(n || 'region') % 4)::INTEGER] AS region,
        hash(n || 'luck') % 100 AS luck
    FROM range(12000) AS subscribers (n)
),
outcomes AS (
    SELECT * EXCLUDE (luck),
        luck < CASE WHEN contract = 'monthly' AND tenure <= 6 THEN 30 WHEN support_calls >= 3 THEN 15 ELSE 3 END AS churned
    FROM facts
)
SELECT *, CASE WHEN churned THEN bill / 2 END AS final_invoice FROM outcomes
