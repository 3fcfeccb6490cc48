-- The query behind markov_surprise, as text.
CREATE OR REPLACE MACRO markov_surprise_sql(source, model, state, order_by, "by", session, gap, max_order) AS
markov_model_sql(
    source, model, state, order_by, "by", session, gap, max_order, 'struct_pack(*COLUMNS(*)) AS event'
) || markov_fill($query$

questions AS (
    SELECT row, owner, code, {lags}
    FROM steps
    WINDOW in_session AS (PARTITION BY group_key, session_key ORDER BY place ASC)
    QUALIFY code IS NOT NULL
)

SELECT unnest(event), if(chance >= 1, 0, -log2(chance)) AS bits
FROM markov_source LEFT JOIN ({chances}) USING (row)
WHERE if(
    'bits' IN (SELECT lower(unnest(struct_keys(event))) FROM (FROM markov_source LIMIT 1)),
    error('The events have a column "bits" already. Rename it or drop it, in a view.'), true
)
ORDER BY row ASC

$query$, MAP {
    'lags': markov_each('lag(before, # - 1, 0) OVER in_session AS lag#', range(1, max_order + 1)),
    'chances': markov_chance_sql(len("by") > 0, max_order)
});
