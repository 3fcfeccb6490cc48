-- The query behind markov_predict_next, as text. `keys` are the by and session columns, once each.
CREATE OR REPLACE MACRO markov_prediction_sql(
    source, model, state, order_by, "by", session, gap, max_order, keys, top
) AS
markov_model_sql(
    source, model, state, order_by, "by", session, gap, max_order,
    markov_each('#, ', [name || ' AS by' || i FOR name, i IN markov_columns(keys)], '') || 'true AS is_row'
) || markov_fill($query$

-- Each session's last row. What follows a row that is alone starts a run.
sessions AS MATERIALIZED (
    SELECT *, dense_rank() OVER (ORDER BY owner ASC, {lags_ascending}) AS history
    FROM (
        SELECT {by_values} group_key, session_key, owner, if(alone, 0, code) AS lag1 {earlier_lags}
        FROM steps
        WINDOW in_session AS (PARTITION BY group_key, session_key ORDER BY place ASC)
        QUALIFY lead(row) OVER in_session IS NULL
    )
),
histories AS MATERIALIZED (SELECT DISTINCT history, owner, {lags} FROM sessions),

-- A state that is not among the best of any pooled context on the way is beaten by those that are.
-- A group's model raises only the states that its empty context lists.
best AS MATERIALIZED (
    FROM cells WHERE owner = 0 AND code > 1
    QUALIFY row_number() OVER (PARTITION BY node ORDER BY probability DESC, code ASC) <= {top}
),
questions AS (
    SELECT histories.*, code FROM histories JOIN cells ON cells.owner = histories.owner AND depth = 0
    {pooled_candidates}
),

ranked AS (
    SELECT history, code, chance,
        row_number() OVER (PARTITION BY history ORDER BY chance DESC, code ASC) AS rank
    FROM ({chances})
    QUALIFY rank <= {top}
)

SELECT {result_keys} rank::INTEGER AS rank, state, chance AS probability
FROM sessions JOIN ranked USING (history) JOIN states USING (code)
ORDER BY sessions.group_key ASC, sessions.session_key ASC, ranked.rank ASC

$query$, MAP {
    'top': top::VARCHAR,
    'by_values': markov_each('by#, ', range(1, len(keys) + 1), ''),
    'result_keys': markov_key_names_sql(keys, @prediction),
    'lags': markov_each('lag#', range(1, max_order + 1)),
    'lags_ascending': markov_each('lag# ASC', range(1, max_order + 1)),
    'earlier_lags': markov_each(
        ', lag(before, # - 2, 0) OVER in_session AS lag#', range(2, max_order + 1), ''
    ),
    'pooled_candidates': markov_each('#', [
        format(
            'UNION SELECT histories.*, code FROM histories JOIN best ON depth = {} {}',
            depth, markov_each('AND best.lag# = histories.lag#', range(1, depth + 1), ' ')
        )
        FOR depth IN range(max_order + 1)
    ], ' '),
    'chances': markov_chance_sql(len("by") > 0, max_order)
});
