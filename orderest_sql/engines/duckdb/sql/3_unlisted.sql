-- SQL for a table whose `state` column holds lists, as a long one: markov_list numbers the rows, and
-- markov_step each list's states. The brackets let a plain column bind too, so that it gets our message.
CREATE OR REPLACE MACRO markov_unlisted_sql(source, state) AS
    markov_fill($$(
        SELECT
            * REPLACE (unnest([{state}], max_depth := 2) AS {state}),
            unnest(range(len(TRY_CAST({state} AS VARCHAR[])))) AS markov_step
        FROM (SELECT *, row_number() OVER () - 1 AS markov_list FROM {source})
        WHERE if(ends_with(typeof({state}), ']'), true, error(
            'order_by is required, because a table has no order of its own. Pass order_by := [''ts''] '
            || 'with your time column, or order_by := [''rowid''] if the rows are stored in order. '
            || 'If each row is a whole path, make it a list, with string_split.'))
    )$$, MAP {'source': source, 'state': markov_quote(state)});
