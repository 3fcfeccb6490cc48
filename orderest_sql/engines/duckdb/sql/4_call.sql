-- A caller's table and columns, to loop over: `[... FOR asked IN markov_call(...)][1]`. A macro's argument is
-- planned again at each mention and a loop's variable only once, which saves a third of a small query's time.
CREATE OR REPLACE MACRO markov_call(events, state, order_by, "by", session) AS [{
    'source': markov_long_table(events, state, order_by),
    'state': state::VARCHAR,
    'order_by': markov_order_names(order_by),
    'by': markov_names('by', "by"),
    'session': markov_session_names(session, order_by)
}];
