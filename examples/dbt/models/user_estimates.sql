WITH estimates AS MATERIALIZED (
    SELECT user_id, markov_estimate(page, ts, gap := INTERVAL 30 MINUTE) AS estimate
    FROM {{ ref('clicks') }}
    GROUP BY user_id
)

SELECT user_id, estimate.* FROM estimates
