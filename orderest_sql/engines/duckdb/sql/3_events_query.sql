-- The steps that counting and predicting share, as text: from the caller's table to `events`, in which each
-- row has its own code0 and the codes of the rows that `reach` ('lead' or 'lag') finds in its run. A code of
-- 0 ends the run, and those beyond it mean nothing.
--
-- The caller gives SQL for a state's `code` and for a session's `group_id`, for its own `checks`, and for one
-- more value that is `carried` from each row. The planner drops the work for any column that is not used:
-- without a gap, the rows are sorted once.
CREATE OR REPLACE MACRO markov_events_sql(
    source, state, order_by, "by", session, gap, max_order, reach, code, group_id,
    checks := 'true', carried := 'NULL'
) AS
markov_fill($query$

-- The keys are the by columns, then the session columns. A missing state stays, because it cuts the sequence.
placed AS MATERIALIZED (
    SELECT
        {keys} {carried} AS carried, row_number() OVER () AS row,
        {place} AS place, {first_key} AS first_key, {has_place} AS has_place,
        if({has_place} AND {has_state}, {state}, NULL) AS state
    FROM {source} AS source
    WHERE {types_fit} AND {checks}
),

-- Integers, numbered in the values' order, group and sort much faster than the values do.
-- Without session columns, a group is one session.
sessions AS MATERIALIZED (
    SELECT {group_id} AS group_id, row_number() OVER (ORDER BY {session_order} ASC)::UINTEGER AS session_id, *
    FROM (
        SELECT {key_values} min(place) FILTER (state IS NOT NULL) AS opened
        FROM placed GROUP BY {session_identity}
    ) AS seen
),
states AS MATERIALIZED (
    SELECT ({code})::INTEGER AS code, state
    FROM (
        SELECT any_value(state) AS state FROM placed WHERE state IS NOT NULL GROUP BY {state_identity}
    ) AS seen
),

-- A row that has no place in the order is in no session.
steps AS (
    SELECT
        row, carried, place, first_key AS own_key, group_id, opened,
        if(has_place, session_id, NULL) AS session_id, coalesce(code, 0) AS code0
    FROM placed JOIN sessions ON {same_session} LEFT JOIN states ON {same_state}
),
paused AS (
    SELECT *, if(coalesce({pause}, true), 0, code0) AS onward
    FROM (
        SELECT *, {later_key} AS first_key, {earlier_key} AS earlier_key
        FROM steps WINDOW in_session AS (PARTITION BY session_id ORDER BY place ASC)
    )
),

-- A tied row is alone in its run.
events AS (
    SELECT
        row, carried, place, group_id, opened, session_id, code0,
        coalesce(place = lag(place) OVER in_session OR place = lead(place) OVER in_session, false) AS tied,
        lead(place) OVER in_session IS NULL AS is_last, {codes}
    FROM paused WINDOW in_session AS (PARTITION BY session_id ORDER BY place ASC)
),

$query$, MAP {
    'source': source,
    'code': code,
    'group_id': group_id,
    'checks': checks,
    'carried': carried,
    'keys': markov_each('#, ', [name || ' AS key' || i FOR name, i IN markov_columns("by" || session)], ''),
    'key_values': markov_each('any_value(key#) AS key#, ', range(1, len("by" || session) + 1), ''),
    'session_order': markov_sort_key_sql(markov_keys('seen', "by" || session)),
    'session_identity': markov_each('#', markov_identity_sql(markov_keys('placed', "by" || session)) || ['()']),
    'state_identity': markov_each('#', markov_identity_sql(['placed.state'])),
    'same_session': markov_same_sql(
        markov_keys('placed', "by" || session), markov_keys('sessions', "by" || session)
    ),
    'same_state': markov_same_sql(['placed.state'], ['states.state']),
    'first_key': markov_columns(order_by)[1],
    'place': markov_place_sql(order_by),
    'state': markov_columns([state])[1],
    'has_state': markov_present_sql(markov_columns([state])),
    'has_place': markov_present_sql(markov_columns(session || order_by)),
    'types_fit': markov_type_check_sql("by" || session || order_by || [state], order_by[1], gap),
    'pause': markov_pause_sql(gap),
    'later_key': if(reach = 'lead', 'own_key', 'lead(own_key) OVER in_session'),
    'earlier_key': if(reach = 'lead', 'lag(own_key) OVER in_session', 'own_key'),
    'codes': markov_each(replace($$if(
        # = 1 AND tied OR reach(place, #) OVER in_session = reach(place, # + 1) OVER in_session,
        0, reach(onward, #, 0) OVER in_session
    ) AS code#$$, 'reach', reach), range(1, max_order + 1))
});
