-- SQL that selects by1, by2, ... under the caller's names.
CREATE OR REPLACE MACRO markov_key_names_sql(names, results) AS
    markov_each(
        '#, ',
        [format('by{} AS {}', i, markov_quote(name)) FOR name, i IN markov_key_names(names, results)], ''
    );
