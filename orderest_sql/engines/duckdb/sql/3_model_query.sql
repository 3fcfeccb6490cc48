-- The start of the queries behind markov_surprise and markov_predict_next: the model and the events, both
-- with integer codes for states. Code 0 is the start of a run, and code 1 any state that the model never saw.
-- Owner 0 is the pooled model. `carried` is SQL for one more value to take from each event.
CREATE OR REPLACE MACRO markov_model_sql(
    source, model, state, order_by, "by", session, gap, max_order, carried
) AS
markov_fill($query$

WITH markov_described AS (
    SELECT list(column_name) AS names, map(names, list(column_type)) AS types,
        names[:list_position(names, 'pooled') - 1] AS keys
    FROM (DESCRIBE FROM {model})
),

-- Absent columns are filled in, so that the check below is what speaks of them.
markov_model AS MATERIALIZED (
    SELECT
        {model_group} AS group_key, pooled, k + at_start::INTEGER AS depth, state, probability, own, backoff,
        [encode(older) FOR older IN TRY_CAST(context AS VARCHAR[])] AS context
    FROM (FROM {model} UNION ALL BY NAME SELECT {absent} WHERE false) AS source
),

markov_source AS MATERIALIZED (
    SELECT
        row_number() OVER () AS row, {carried} AS carried,
        {group_key} AS group_key,
        {session_key} AS session_key,
        {place} AS place,
        {first_key} AS first_key,
        {has_place} AS has_place,
        if({has_state}, {state_match}, NULL) AS state_match,
        {group_match} AS group_match
    FROM {source} AS source
    WHERE {types_fit} AND CASE
        WHEN (SELECT NOT list_has_all(names, @model) FROM markov_described) THEN error(
            'This is not a model: it lacks some of the columns that fit makes. Pass a table that fit made.')
        WHEN {has_by} AND (SELECT list_sort(keys) NOT IN ([], list_sort({keys})) FROM markov_described)
            THEN error('The model''s groups are by other columns. Pass the same by as to fit, '
                || 'or none for the pooled model. Other keys can go in session.')
        {kinds_differ}
        WHEN (SELECT count(state) = 0 FROM markov_model WHERE pooled)
            THEN error('The model lacks its pooled rows, or was fitted to no events. @use_whole_model')
        WHEN (SELECT abs(sum(own) - 1) < @rounding FROM markov_model WHERE pooled AND depth = 0) IS NOT true
            THEN error('The model''s pooled chances do not add up to 1. @use_whole_model')
        WHEN (SELECT max(depth) > {max_order} FROM markov_model) THEN error(
            'The model has longer contexts than max_order. Pass max_order := '
            || (SELECT max(depth) FROM markov_model) || '.')
        ELSE true
    END
),

states AS MATERIALIZED (
    SELECT
        (row_number() OVER (ORDER BY {state_order} ASC) + 1)::INTEGER AS code, state,
        encode(state::VARCHAR) AS spelling, {model_state_match} AS state_match
    FROM markov_model WHERE pooled AND depth = 0 AND state IS NOT NULL
),
owners AS MATERIALIZED (
    SELECT (row_number() OVER ())::INTEGER AS owner, group_key AS group_match
    FROM (SELECT DISTINCT group_key FROM markov_model WHERE {has_by} AND NOT pooled)
),

-- A node is a context of one owner. lag1 is its newest step.
cells AS MATERIALIZED (
    SELECT dense_rank() OVER (ORDER BY owner ASC, depth ASC, {lags_ascending}) AS node, *
    FROM (
        SELECT
            if(pooled, 0, owner) AS owner, depth, {context_codes},
            coalesce(states.code, 1) AS code, probability, own, backoff
        FROM markov_model AS model
        LEFT JOIN owners ON group_match = group_key
        LEFT JOIN states ON states.spelling = encode(model.state::VARCHAR)
        {context_joins}
        WHERE pooled OR {has_by}
    )
),
nodes AS MATERIALIZED (SELECT DISTINCT node, owner, depth, {lags}, backoff FROM cells),

-- Rows sort much faster by a session's number than by its keys.
sessions AS MATERIALIZED (
    SELECT
        row_number() OVER (ORDER BY group_key ASC, session_key ASC)::UINTEGER AS session_id,
        group_key, session_key, owner
    FROM (
        SELECT group_key, session_key, any_value(group_match) AS group_match FROM markov_source GROUP BY ALL
    )
    LEFT JOIN owners USING (group_match)
),
coded AS (
    SELECT
        row, carried, place, first_key, owner,
        if(has_place, sessions.session_id, NULL) AS session_id,
        if(has_place AND markov_source.state_match IS NOT NULL, coalesce(states.code, 1), NULL) AS code
    FROM markov_source LEFT JOIN sessions USING (group_key, session_key) LEFT JOIN states USING (state_match)
),
paused AS (
    SELECT *, {pause} AS after_pause
    FROM (
        SELECT *, lag(first_key) OVER (PARTITION BY session_id ORDER BY place ASC) AS earlier_key FROM coded
    )
),

-- before1, before2, ... are the codes of the rows before, up to a 0 for the run's start. No context reads on
-- from there. A row that is tied or has no state is alone in its run, whatever its before1.
steps AS (
    SELECT row, carried, session_id, owner, code,
        later_place IS NULL AS is_last,
        code IS NULL OR coalesce(place0 = place1 OR place0 = later_place, false) AS alone,
        {codes_before}
    FROM (
        SELECT *, place AS place0, lag(place) OVER in_session AS place1,
            lead(place) OVER in_session AS later_place, {rows_before}
        FROM paused
        WINDOW in_session AS (PARTITION BY session_id ORDER BY place ASC)
    )
),

$query$, MAP {
    'source': source,
    'model': model,
    'carried': carried,
    'max_order': max_order::VARCHAR,
    'has_by': (len("by") > 0)::VARCHAR,
    'keys': '[' || markov_each('#', [markov_literal(name) FOR name IN markov_key_names("by", @model)]) || ']',
    'absent': markov_each(
        'NULL AS #', [markov_quote(name) FOR name IN markov_key_names("by", @model) || @model]
    ),
    'model_group': markov_match_key_sql(markov_columns(markov_key_names("by", @model))),
    'group_match': markov_match_key_sql(markov_columns("by")),
    'state_match': markov_match_key_sql(markov_columns([state])),
    'model_state_match': markov_match_key_sql(['state']),
    'state_order': markov_sort_key_sql(['state']),
    'group_key': markov_sort_key_sql(markov_columns("by")),
    'session_key': markov_sort_key_sql(markov_columns(session)),
    'first_key': markov_columns(order_by)[1],
    'place': markov_place_sql(order_by),
    'has_state': markov_present_sql(markov_columns([state])),
    'has_place': markov_present_sql(markov_columns(session || order_by)),
    'types_fit': markov_type_check_sql("by" || session || order_by || [state], order_by[1], gap),
    'kinds_differ': markov_each('#', [
        format($$WHEN {2} <> (SELECT {3} FROM markov_described) THEN error(
            'Column ' || {0} || ' is ' || typeof(source.{4}) || ', but the model''s is '
            || (SELECT types[{1}] FROM markov_described)
            || '. Cast it in a view, or fit the model to such events.')$$,
            markov_literal(markov_quote(pair[1])), markov_literal(pair[2]),
            markov_kind_sql('typeof(source.' || markov_quote(pair[1]) || ')'),
            markov_kind_sql('types[' || markov_literal(pair[2]) || ']'), markov_quote(pair[1]))
        FOR pair IN [[name, markov_key_names("by", @model)[i]] FOR name, i IN "by"] || [[state, 'state']]
    ], ' '),
    'pause': markov_pause_sql(gap),
    'rows_before': markov_each('#', [
        format(
            $$lag(code, {0}) OVER in_session AS code{0}, lag(place, {2}) OVER in_session AS place{2},
            {3} AND lag(after_pause, {1}) OVER in_session AS pause{0}$$,
            back, back - 1, back + 1, gap IS NOT NULL
        )
        FOR back IN range(1, max_order + 1)
    ]),
    'codes_before': markov_each('#', [
        format(
            'if(place{0} IN (place{1}, place{2}) OR pause{0}, 0, coalesce(code{0}, 0)) AS before{0}',
            back, back - 1, back + 1
        )
        FOR back IN range(1, max_order + 1)
    ]),
    'lags': markov_each('lag#', range(1, max_order + 1)),
    'lags_ascending': markov_each('lag# ASC', range(1, max_order + 1)),
    'context_codes': markov_each('coalesce(older#.code, 0) AS lag#', range(1, max_order + 1)),
    'context_joins': markov_each(
        'LEFT JOIN states AS older# ON older#.spelling = context[-#]', range(1, max_order + 1), ' '
    )
});
