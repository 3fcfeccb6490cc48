-- The text of a query, or an error that says what is wrong with the caller's arguments.
CREATE OR REPLACE MACRO markov_if_valid(state, order_by, gap, max_order, text) AS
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
        ELSE text
    END;
