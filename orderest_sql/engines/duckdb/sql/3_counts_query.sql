-- The query behind both table macros, as text, because its columns depend on the call.
--
-- Each event opens a window: its own state and the next max_order of its run. The blocks that start at an
-- event are its window's prefixes. `measures` names the result columns wanted, and the planner drops the work
-- for the rest: without a gap or halves, the events are sorted once.
CREATE OR REPLACE MACRO markov_counts_sql(source, state, order_by, "by", session, gap, max_order, measures) AS
markov_fill($query$

-- The rows that have a place in the order. A missing state stays, as NULL, because it cuts the sequence.
WITH placed AS MATERIALIZED (
    SELECT
        {by_columns}
        {group_key} AS group_key,
        {session_key} AS session_key,
        {place} AS place,
        {first_key} AS first_key,
        if({has_state}, {state_key}, NULL) AS state_key,
        {state} AS state
    FROM {source} AS source
    WHERE if({types_fit}, {has_place}, false)
),

-- Integers, numbered in the values' order, group and sort much faster than the values do.
-- Without session columns, a group is one session.
sessions AS MATERIALIZED (
    SELECT
        dense_rank() OVER (ORDER BY group_key ASC)::UINTEGER AS group_id,
        row_number() OVER (ORDER BY group_key ASC, session_key ASC)::UINTEGER AS session_id,
        min(place) FILTER (state_key IS NOT NULL) AS opened,
        {by_values} group_key, session_key
    FROM placed GROUP BY group_key, session_key
),
groups AS (SELECT {by_values} group_id FROM sessions GROUP BY group_id),
states AS MATERIALIZED (
    SELECT row_number() OVER (ORDER BY state_key ASC)::UINTEGER AS code, any_value(state) AS state, state_key
    FROM placed WHERE state_key IS NOT NULL GROUP BY state_key
),

steps AS (
    SELECT
        group_id, session_id, opened, place, first_key, code,
        lag(first_key) OVER (PARTITION BY session_id ORDER BY place ASC) AS earlier_key
    FROM placed JOIN sessions USING (group_key, session_key) LEFT JOIN states USING (state_key)
),

-- Each event, with the codes and places of the rows after it. No run goes on into a row after a pause.
events AS (
    SELECT
        group_id, session_id, opened, place, code AS code0,
        place = lag(place) OVER in_session OR place = lead(place) OVER in_session AS tied,
        {rows_ahead}
    FROM (SELECT *, if(coalesce({pause}, true), NULL, code) AS onward FROM steps)
    WINDOW in_session AS (PARTITION BY session_id ORDER BY place ASC)
    QUALIFY code IS NOT NULL
),

-- Sessions are lined up by their first event. `to_half` is how far an event lies before the second half.
lined_up AS (
    SELECT *,
        count(*) OVER (PARTITION BY group_id) // 2 + 1
        - rank() OVER (PARTITION BY group_id ORDER BY opened ASC, session_id ASC, place ASC) AS to_half
    FROM events
),

-- A window ends at a missing state or a tie. Equal windows are counted once.
windows AS MATERIALIZED (
    SELECT
        group_id, {codes},
        (CASE WHEN tied THEN 1 {ends} ELSE {width} END)::TINYINT AS length,
        if({halves}, least(greatest(to_half, 0), {width}), 0)::TINYINT AS in_first,
        count(*) AS n
    FROM lined_up GROUP BY ALL
),

-- `rank` orders the windows as their codes do. Where those fit in one BIGINT, it takes no sort.
packing AS (SELECT len(bin(count(*))) AS bits, bits * {width} < 64 AS fits FROM states),
ranked AS MATERIALIZED (
    SELECT windows.*, {packed_codes} AS rank FROM windows, packing WHERE fits
    UNION ALL
    SELECT windows.*, row_number() OVER (ORDER BY {codes_ascending}) FROM windows, packing WHERE NOT fits
),

-- The order-k blocks are the first k + 1 states of every window that has as many.
prefixes AS NOT MATERIALIZED (
    SELECT
        group_id, k, {in_context}, CASE k {last_code} END AS code, rank,
        n AS count, if(in_first > k, n, 0) AS count_first, if(in_first = 0, n, 0) AS count_second
    FROM ranked, (SELECT range::TINYINT AS k FROM range({width})) WHERE k < length
),

-- All orders share one grouping: DuckDB spills that, but runs out of memory on several side by side.
-- Whole windows are distinct already, unless the halves have set equal ones apart.
tallies AS (
    SELECT
        group_id, k, {context_codes}, code, min(rank) AS rank, sum(count)::BIGINT AS count,
        sum(count_first)::BIGINT AS count_first, sum(count_second)::BIGINT AS count_second
    FROM prefixes WHERE k < {max_order} OR {halves} GROUP BY ALL
    UNION ALL
    FROM prefixes WHERE k = {max_order} AND NOT {halves}
),
blocks AS (
    SELECT *,
        (sum(count) OVER (PARTITION BY group_id, k, {context_codes}))::BIGINT AS context_count,
        count::DOUBLE / context_count AS frequency
    FROM tallies
)

SELECT {result_by} k::INTEGER AS k, CASE k {contexts} END AS context, states.state, {measures}
FROM blocks JOIN groups USING (group_id) JOIN states USING (code) {context_joins}
ORDER BY blocks.group_id ASC, blocks.k ASC, blocks.rank ASC

$query$, MAP {
    'source': source,
    'by_columns': markov_each('#, ', [name || ' AS by' || i FOR name, i IN markov_columns("by")], ''),
    'by_values': markov_each('any_value(by#) AS by#, ', range(1, len("by") + 1), ''),
    'group_key': markov_sort_key_sql(markov_columns("by")),
    'session_key': markov_sort_key_sql(markov_columns(session)),
    'first_key': markov_columns(order_by)[1],
    'place': markov_place_sql(order_by),
    'state': markov_columns([state])[1],
    'state_key': markov_sort_key_sql(markov_columns([state])),
    'has_state': markov_present_sql(markov_columns([state])),
    'has_place': markov_present_sql(markov_columns(session || order_by)),
    'types_fit': markov_type_check_sql("by" || session || order_by || [state], order_by[1], gap),
    'pause': markov_pause_sql(gap),
    'max_order': max_order::VARCHAR,
    'width': (max_order + 1)::VARCHAR,
    'codes': markov_each('code#', range(max_order + 1)),
    'codes_ascending': markov_each('code# ASC', range(max_order + 1)),
    'packed_codes': markov_each(
        format('(coalesce(code#, 0)::BIGINT << bits * ({} - #))', max_order), range(max_order + 1), ' | '
    ),
    'rows_ahead': markov_each(
        'lead(onward, #) OVER in_session AS code#, '
        || 'lead(place, #) OVER in_session = lead(place, # + 1) OVER in_session AS tied#',
        range(1, max_order + 1)
    ),
    'ends': markov_each('WHEN code# IS NULL OR tied# THEN #', range(1, max_order + 1), ' '),
    'halves': ('count_first' IN measures)::VARCHAR,
    'context_codes': markov_each('code#', range(max_order)),
    'in_context': markov_each('if(k > #, ranked.code#, NULL) AS code#', range(max_order)),
    'last_code': markov_each('WHEN # THEN ranked.code#', range(max_order + 1), ' '),
    'contexts': markov_each('#', [
        format('WHEN {} THEN [{}]', k, markov_each('context#.state', range(k))) FOR k IN range(max_order + 1)
    ], ' '),
    'context_joins': markov_each(
        'LEFT JOIN states AS context# ON context#.code = code#', range(max_order), ' '
    ),
    'result_by': markov_key_names_sql("by", @block || measures),
    'measures': markov_each('blocks.#', measures)
});
