SELECT user_id, markov_order(page, ts) AS best_order
FROM {{ ref('clicks') }}
GROUP BY user_id
