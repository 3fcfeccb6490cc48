-- The query behind markov_predict_next, as text. `keys` are the by and session columns, once each.
CREATE OR REPLACE MACRO markov_prediction_sql(
    source, model, state, order_by, "by", session, gap, max_order, keys, top
) AS
markov_model_sql(source, model, state, order_by, "by", session, gap, max_order, 'NULL') || markov_fill($query$

-- What follows a last row that is alone starts a run. A code that no context has at its depth counts as never
-- seen, so that more histories are equal.
last_rows AS MATERIALIZED (
    SELECT *, dense_rank() OVER (ORDER BY owner ASC, {lags_ascending}) AS history
    FROM (
        SELECT session_id, group_id AS owner, {heeded_lags}
        FROM (SELECT * REPLACE (if(tied, 0, code0) AS code0) FROM events)
        WHERE is_last AND session_id IS NOT NULL
    )
),
histories AS MATERIALIZED (SELECT DISTINCT history, owner, {lags} FROM last_rows),

-- The best states of each context on the way are tried. In the pooled model, these beat any other. In a
-- group's they need not, so more are tried, and so is code 0, with the most `own` of those left out.
merits AS MATERIALIZED (
    SELECT *,
        row_number() OVER (PARTITION BY owner, depth, {lags} ORDER BY share DESC, code ASC)
            <= {top}::HUGEINT * if({has_by}, 8, 1) AS is_best
    FROM cells WHERE code > 1
),
bounded_cells AS MATERIALIZED (
    SELECT owner, depth, {lags}, code, share, rest, is_best FROM merits
    UNION ALL
    SELECT owner, depth, {lags}, 0, max(own), max(backoff), owner > 0 AND depth = 0
    FROM merits WHERE NOT is_best GROUP BY owner, depth, {lags}
),
shortlist AS ({shortlist}),
tried AS MATERIALIZED (
    SELECT history, code, chance,
        row_number() OVER (PARTITION BY history ORDER BY chance DESC, code ASC) AS rank
    FROM ({first_chances})
    QUALIFY rank - 1 <= {top}
),

-- Where code 0 is among the top, the group's other states are tried. Its empty context lists them all.
unsettled AS (
    SELECT histories.*, code FROM histories JOIN cells ON cells.owner = histories.owner AND depth = 0
    WHERE history IN (SELECT history FROM tried WHERE code = 0 AND rank <= {top})
),
ranked AS (
    SELECT *, row_number() OVER (PARTITION BY history ORDER BY chance DESC, code ASC) AS rank
    FROM (SELECT history, code, chance FROM tried WHERE code > 0 {second_chances})
    QUALIFY rank <= {top}
)

SELECT {result_keys} rank::INTEGER AS rank, state, chance AS probability
FROM last_rows JOIN sessions USING (session_id) JOIN ranked USING (history) JOIN markov_states USING (code)
ORDER BY last_rows.session_id ASC, ranked.rank ASC

$query$, MAP {
    'top': top::VARCHAR,
    'has_by': (len("by") > 0)::VARCHAR,
    'result_keys': markov_key_names_sql(
        ['sessions.key' || list_position("by" || session, name) FOR name IN keys], keys, @prediction
    ),
    'lags': markov_each('lag#', range(1, max_order + 1)),
    'lags_ascending': markov_each('lag# ASC', range(1, max_order + 1)),
    'heeded_lags': markov_each('#', [
        format('if(code{1} IN (SELECT lag{0} FROM nodes), code{1}, 1) AS lag{0}', depth, depth - 1)
        FOR depth IN range(1, max_order + 1)
    ]),
    'shortlist': markov_each('#', [
        format(
            'SELECT so_far.*, code FROM histories AS so_far JOIN bounded_cells AS cell '
                || 'ON is_best AND cell.owner {} 0 AND depth = {} {}',
            if(turn <= max_order, '=', '>'), turn % (max_order + 1),
            markov_same_context_sql('cell', turn, max_order)
        )
        FOR turn IN range((max_order + 1) * if(len("by") > 0, 2, 1))
    ], ' UNION '),
    'first_chances': markov_chance_sql('shortlist', 'bounded_cells', len("by") > 0, max_order),
    'second_chances': if(
        len("by") = 0, '',
        'UNION SELECT history, code, chance FROM ('
            || markov_chance_sql('unsettled', 'cells', true, max_order) || ')'
    )
});
