-- Each block's count, and its share of the blocks that have the same context.
--
--   FROM markov_conditional_frequencies('clicks', 'page', order_by := ['ts'], session := ['user_id']);
CREATE OR REPLACE MACRO markov_conditional_frequencies(
    events, state, order_by := NULL, "by" := NULL, session := NULL, gap := NULL, max_order := @max_order
) AS TABLE
FROM query(markov_checked_sql(
    events, state, order_by, "by", session, gap, max_order, ['count'] || @frequencies
));
