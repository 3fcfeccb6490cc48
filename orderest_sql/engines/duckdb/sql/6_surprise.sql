-- The events, and the bits that a model needs for each: -log2 of the chance that it gave.
--
--   FROM markov_surprise('today', 'page', order_by := ['ts'], session := ['user_id'], model := 'model');
CREATE OR REPLACE MACRO markov_surprise(
    events, state, order_by := NULL, "by" := NULL, session := NULL, gap := NULL, max_order := @max_order,
    model := NULL
) AS TABLE
FROM query(markov_if_valid(state, order_by, gap, max_order, [
    markov_surprise_sql(
        asked['source'], markov_model_table(model), asked['state'], asked['order_by'], asked['by'],
        asked['session'], gap, TRY_CAST(max_order AS INTEGER)
    )
    FOR asked IN markov_call(events, state, order_by, "by", session)
][1]));
