-- The start of the queries behind markov_surprise and markov_predict_next: the model and the events, both
-- with integer codes for states. Code 0 is the start of a run, and code 1 any state that the model never saw.
-- Owner 0 is the pooled model, and an event's group_id is its owner.
CREATE OR REPLACE MACRO markov_model_sql(
    source, model, state, order_by, "by", session, gap, max_order, carried
) AS
markov_fill($query$

WITH markov_described AS (
    SELECT list(column_name) AS names, map(names, list(column_type)) AS types,
        names[:list_position(names, 'pooled') - 1] AS keys
    FROM (DESCRIBE FROM {model})
),

-- Absent columns are filled in, so that the checks are what speaks of them.
markov_model AS MATERIALIZED (
    SELECT
        {model_group} AS group_key, pooled, k + at_start::INTEGER AS depth, state, probability, own, backoff,
        [encode(older) FOR older IN TRY_CAST(context AS VARCHAR[])] AS context
    FROM (FROM {model} UNION ALL BY NAME SELECT {absent} WHERE false) AS source
),

markov_states AS MATERIALIZED (
    SELECT
        (row_number() OVER (ORDER BY {state_order} ASC) + 1)::INTEGER AS code, state,
        encode(state::VARCHAR) AS spelling, {model_state_match} AS state_match
    FROM markov_model WHERE pooled AND depth = 0 AND state IS NOT NULL
),
markov_owners AS MATERIALIZED (
    SELECT (row_number() OVER ())::INTEGER AS owner, group_key AS group_match
    FROM (SELECT DISTINCT group_key FROM markov_model WHERE {has_by} AND NOT pooled)
),

{events}

-- A node is a context of one owner, and lag1 its newest step. A pooled cell has its whole chance already.
-- With joins for these look-ups, the planner would take the model for far larger than the events.
cells AS MATERIALIZED (
    SELECT
        if(pooled, 0, (SELECT owner FROM markov_owners WHERE group_match = group_key)) AS owner, depth,
        {context_codes}, coalesce((SELECT code FROM markov_states WHERE spelling = next), 1) AS code,
        if(pooled, probability, own) AS share, if(pooled, 0, backoff) AS rest, own, backoff
    FROM (SELECT *, encode(state::VARCHAR) AS next, {spellings} FROM markov_model WHERE pooled OR {has_by})
),
nodes AS MATERIALIZED (SELECT DISTINCT owner, depth, {lags}, backoff FROM cells),

$query$, MAP {
    'model': model,
    'events': markov_events_sql(
        source, state, order_by, "by", session, gap, max_order, 'lag',
        'coalesce((SELECT code FROM markov_states WHERE state_match = '
            || markov_match_key_sql(['seen.state']) || '), 1)',
        '(SELECT owner FROM markov_owners WHERE group_match = '
            || markov_match_key_sql(markov_keys('seen', "by")) || ')',
        markov_model_check_sql(state, "by", max_order), carried
    ),
    'has_by': (len("by") > 0)::VARCHAR,
    'absent': markov_each(
        'NULL AS #', [markov_quote(name) FOR name IN markov_key_names("by", @model) || @model]
    ),
    'model_group': markov_match_key_sql(markov_columns(markov_key_names("by", @model))),
    'model_state_match': markov_match_key_sql(['state']),
    'state_order': markov_sort_key_sql(['state']),
    'lags': markov_each('lag#', range(1, max_order + 1)),
    'spellings': markov_each('context[-#] AS older#', range(1, max_order + 1)),
    'context_codes': markov_each(
        'coalesce((SELECT code FROM markov_states WHERE spelling = older#), 0) AS lag#', range(1, max_order + 1)
    )
});
