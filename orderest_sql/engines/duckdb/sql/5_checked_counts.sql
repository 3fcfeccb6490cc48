-- The counts query for a caller's arguments, or an error that says what is wrong with them.
CREATE OR REPLACE MACRO markov_checked_sql(
    events, state, order_by, "by", session, gap, max_order, measures
) AS
    markov_if_valid(state, order_by, gap, max_order, [
        markov_counts_sql(
            asked['source'], asked['state'], asked['order_by'], asked['by'], asked['session'],
            gap, TRY_CAST(max_order AS INTEGER), measures
        )
        FOR asked IN markov_call(events, state, order_by, "by", session)
    ][1]);
