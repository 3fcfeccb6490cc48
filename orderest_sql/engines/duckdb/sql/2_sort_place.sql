-- SQL for one value that sorts as the order keys do.
CREATE OR REPLACE MACRO markov_place_sql(order_by) AS
    if(
        len(order_by) = 1, markov_columns(order_by)[1],
        markov_sort_key_sql(markov_columns(order_by), enums_as_declared := true)
    );
