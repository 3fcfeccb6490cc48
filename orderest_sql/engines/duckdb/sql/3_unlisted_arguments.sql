-- Without order_by, each row is a session with a list of its states. These three give the table, the order
-- keys and the session columns either way.
CREATE OR REPLACE MACRO markov_long_table(events, state, order_by) AS
    if(
        len(markov_names('order_by', order_by)) = 0,
        markov_unlisted_sql(markov_table(events), state::VARCHAR), markov_table(events)
    );
CREATE OR REPLACE MACRO markov_order_names(order_by) AS
    if(len(markov_names('order_by', order_by)) = 0, ['markov_step'], markov_names('order_by', order_by));
CREATE OR REPLACE MACRO markov_session_names(session, order_by) AS
    markov_names('session', session) || if(len(markov_names('order_by', order_by)) = 0, ['markov_list'], []);
