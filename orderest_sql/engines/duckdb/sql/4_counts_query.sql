-- The query behind both table macros, as text, because its columns depend on the call.
--
-- Each event opens a window: its own state and the next max_order of its run. The blocks that start at an
-- event are its window's prefixes. `measures` names the result columns wanted, and the planner drops the work
-- for the rest.
CREATE OR REPLACE MACRO markov_counts_sql(source, state, order_by, "by", session, gap, max_order, measures) AS
markov_fill($query$

WITH {events}
groups AS (SELECT {by_values} group_id FROM sessions GROUP BY group_id),

-- Sessions are lined up by their first event. `to_half` is how far an event lies before the second half.
lined_up AS (
    SELECT *,
        count(*) OVER (PARTITION BY group_id) // 2 + 1
        - rank() OVER (PARTITION BY group_id ORDER BY opened ASC, session_id ASC, place ASC) AS to_half
    FROM events WHERE code0 > 0
),

-- Equal windows are counted once.
windows AS MATERIALIZED (
    SELECT *, (CASE {ends} ELSE {width} END)::TINYINT AS length
    FROM (
        SELECT
            group_id, {codes},
            if({halves}, least(greatest(to_half, 0), {width}), 0)::TINYINT AS in_first, count(*) AS n
        FROM lined_up GROUP BY ALL
    )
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
    'events': markov_events_sql(
        source, state, order_by, "by", session, gap, max_order, 'lead',
        'row_number() OVER (ORDER BY ' || markov_sort_key_sql(['seen.state']) || ' ASC)',
        'dense_rank() OVER (ORDER BY ' || markov_sort_key_sql(markov_keys('seen', "by")) || ' ASC)::UINTEGER'
    ),
    'by_values': markov_each('any_value(key#) AS key#, ', range(1, len("by") + 1), ''),
    'max_order': max_order::VARCHAR,
    'width': (max_order + 1)::VARCHAR,
    'codes': markov_each('code#', range(max_order + 1)),
    'codes_ascending': markov_each('code# ASC', range(max_order + 1)),
    'packed_codes': markov_each(
        format('(code#::BIGINT << bits * ({} - #))', max_order), range(max_order + 1), ' | '
    ),
    'ends': markov_each('WHEN code# = 0 THEN #', range(1, max_order + 1), ' '),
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
    'result_by': markov_key_names_sql(markov_keys('groups', "by"), "by", @block || measures),
    'measures': markov_each('blocks.#', measures)
});
