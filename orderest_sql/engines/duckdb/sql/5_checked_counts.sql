-- The counts query for a caller's arguments, or an error that says what is wrong with them.
CREATE OR REPLACE MACRO markov_checked_sql(
    events, state, order_by, "by", session, gap, max_order, measures
) AS
    markov_if_valid(state, order_by, gap, max_order, markov_counts_sql(
        markov_long_table(events, state, order_by), state::VARCHAR,
        markov_order_names(order_by), markov_names('by', "by"), markov_session_names(session, order_by),
        gap, TRY_CAST(max_order AS INTEGER), measures
    ));
