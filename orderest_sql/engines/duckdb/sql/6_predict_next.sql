-- The likeliest states to follow the last event of each group and session.
--
--   FROM markov_predict_next('live', 'page', order_by := ['ts'], session := ['user_id'], model := 'model');
CREATE OR REPLACE MACRO markov_predict_next(
    events, state, order_by := NULL, "by" := NULL, session := NULL, gap := NULL, max_order := @max_order,
    model := NULL, top := @top
) AS TABLE
FROM query(markov_if_valid(state, order_by, gap, max_order, markov_prediction_sql(
    markov_long_table(events, state, order_by), markov_model_table(model), state::VARCHAR,
    markov_order_names(order_by), markov_names('by', "by"), markov_session_names(session, order_by),
    gap, TRY_CAST(max_order AS INTEGER),
    markov_names('by', markov_names('by', "by") || markov_session_names(session, order_by)),
    if(
        regexp_full_match(top::VARCHAR, '[1-9]\d*'), top::VARCHAR,
        error('top must be a whole number of at least 1.')
    )
)));
