-- SQL for the kind of a type, given SQL for its name. Values of one kind can be compared.
CREATE OR REPLACE MACRO markov_kind_sql(type_name) AS
    markov_each($$CASE
        WHEN regexp_matches(#, '^(VARCHAR|JSON|ENUM|UUID)') THEN 'text'
        WHEN regexp_full_match(#, '\w*INT(EGER)?|FLOAT|DOUBLE|DECIMAL.*|BIGNUM') THEN 'number'
        ELSE nullif(regexp_extract(#, '^[^_ ]+'), '"NULL"')
    END$$, [type_name]);
