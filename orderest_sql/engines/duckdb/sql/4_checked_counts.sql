-- The counts query for a caller's arguments, or an error that says what is wrong with them.
CREATE OR REPLACE MACRO markov_checked_sql(
    events, state, order_by, "by", session, gap, max_order, measures
) AS
    CASE
        WHEN state IS NULL OR typeof(state) <> 'VARCHAR'
            THEN error('state must name the column of states, as in ''page''.')
        WHEN gap IS NOT NULL AND len(markov_names('order_by', order_by)) = 0
            THEN error('gap is measured on the first order_by column. Pass one, or drop gap.')
        WHEN gap IS NOT NULL AND lower(markov_names('order_by', order_by)[1]) = 'rowid'
            THEN error('gap is measured on the first order_by column. Put one before rowid.')
        WHEN (max_order::VARCHAR IN range(1, @highest_order + 1)::VARCHAR[]) IS NOT true THEN error(
            'max_order must be a whole number from 1 to @highest_order; got '
            || coalesce(max_order::VARCHAR, 'NULL') || '.')
        WHEN len(markov_names('order_by', order_by)) = 0 THEN markov_counts_sql(
            markov_unlisted_sql(markov_table(events), state::VARCHAR), state::VARCHAR,
            ['markov_step'], markov_names('by', "by"), markov_names('session', session) || ['markov_list'],
            NULL, TRY_CAST(max_order AS INTEGER), measures
        )
        ELSE markov_counts_sql(
            markov_table(events), state::VARCHAR,
            markov_names('order_by', order_by), markov_names('by', "by"), markov_names('session', session),
            gap, TRY_CAST(max_order AS INTEGER), measures
        )
    END;
