-- The likeliest states to follow the last event of each group and session.
--
--   FROM markov_predict_next('live', 'page', order_by := ['ts'], session := ['user_id'], model := 'model');
CREATE OR REPLACE MACRO markov_predict_next(
    events, state, order_by := NULL, "by" := NULL, session := NULL, gap := NULL, max_order := @max_order,
    model := NULL, top := @top
) AS TABLE
FROM query(markov_if_valid(state, order_by, gap, max_order, [
    markov_prediction_sql(
        asked['source'], markov_model_table(model), asked['state'], asked['order_by'], asked['by'],
        asked['session'], gap, TRY_CAST(max_order AS INTEGER),
        markov_names('by', asked['by'] || asked['session']),
        if(
            regexp_full_match(top::VARCHAR, '[1-9]\d*'), top::VARCHAR,
            error('top must be a whole number of at least 1.')
        )
    )
    FOR asked IN markov_call(events, state, order_by, "by", session)
][1]));
