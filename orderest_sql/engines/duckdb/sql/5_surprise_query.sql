-- The query behind markov_surprise, as text.
CREATE OR REPLACE MACRO markov_surprise_sql(source, model, state, order_by, "by", session, gap, max_order) AS
markov_model_sql(
    source, model, state, order_by, "by", session, gap, max_order, 'struct_pack(*COLUMNS(*))'
) || markov_fill($query$

questions AS (SELECT row, carried, group_id AS owner, code0 AS code, {lags} FROM events)

SELECT
    unnest(carried),
    CASE WHEN code = 0 THEN NULL WHEN chance >= 1 THEN 0 ELSE -log2(chance) END AS bits
FROM ({chances}) AS scored
WHERE if(
    'bits' IN (SELECT lower(unnest(struct_keys(carried))) FROM (FROM placed LIMIT 1)),
    error('The events have a column "bits" already. Rename it or drop it, in a view.'), true
)
ORDER BY scored.row ASC

$query$, MAP {
    'lags': markov_each('code# AS lag#', range(1, max_order + 1)),
    'chances': markov_chance_sql('questions', 'cells', len("by") > 0, max_order)
});
