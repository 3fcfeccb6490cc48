-- SQL for one BLOB that groups and sorts as these columns do: nulls last, 24 hours equal to a day, and text
-- by its bytes whatever its collation or, unless `enums_as_declared`, an enum's order.
-- The planner settles the type tests.
CREATE OR REPLACE MACRO markov_sort_key_sql(columns, enums_as_declared := false) AS
    if(len(columns) = 0, 'true', markov_each(replace($$
        CASE
            WHEN typeof(#) = 'INTERVAL'
                THEN create_sort_key(epoch_us(TRY_CAST(# AS INTERVAL)), 'ASC NULLS LAST')
            ELSE create_sort_key(
                if(typeof(#) LIKE 'ENUM%' AND NOT ?, #::VARCHAR, NULL), 'ASC NULLS LAST', #, 'ASC NULLS LAST'
            )
        END$$, '?', enums_as_declared::VARCHAR), columns, ' ||'));
