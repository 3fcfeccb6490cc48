-- SQL for one BLOB that is equal for equal values of these columns, even in two tables whose types differ.
CREATE OR REPLACE MACRO markov_match_key_sql(columns) AS
    if(len(columns) = 0, 'true', markov_each($$
        create_sort_key(CASE
            WHEN typeof(#) = 'INTERVAL' THEN epoch_us(TRY_CAST(# AS INTERVAL))::VARCHAR
            WHEN typeof(#) IN ('FLOAT', 'DOUBLE') OR typeof(#) LIKE 'DECIMAL%' THEN regexp_replace(
                regexp_replace(#::VARCHAR, '^-(nan|0\.0)$', '\1'), '(\.\d*[1-9])0+$|\.0+$', '\1')
            ELSE #::VARCHAR
        END, 'ASC NULLS LAST')$$, columns, ' ||'));
