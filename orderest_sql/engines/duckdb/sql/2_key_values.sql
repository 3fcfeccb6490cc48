-- SQL that selects these columns under the caller's names.
CREATE OR REPLACE MACRO markov_key_names_sql(columns, names, results) AS
    markov_each(
        '#, ', [columns[i] || ' AS ' || markov_quote(name) FOR name, i IN markov_key_names(names, results)], ''
    );
