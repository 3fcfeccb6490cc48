-- How often each block, a context of k states and the state that followed, occurs in each group.
--
--   FROM markov_block_counts('clicks', 'page', order_by := ['ts'], by := ['user_id'], max_order := 2);
CREATE OR REPLACE MACRO markov_block_counts(
    events, state, order_by := NULL, "by" := NULL, session := NULL, gap := NULL, max_order := @max_order,
    halves := false
) AS TABLE
FROM query(markov_checked_sql(
    events, state, order_by, "by", session, gap, max_order,
    CASE halves::VARCHAR
        WHEN 'false' THEN ['count']
        WHEN 'true' THEN ['count'] || @halves
        ELSE error('halves must be true or false.')
    END
));
