-- SQL for values that are all equal where these columns are: text by its bytes, whatever its collation.
-- One of each pair is a constant, since the planner settles the type tests.
CREATE OR REPLACE MACRO markov_identity_sql(columns) AS flatten([
    [
        format($$if(typeof({0}) IN ('VARCHAR', 'JSON'), NULL, {0})$$, name),
        format($$if(typeof({0}) IN ('VARCHAR', 'JSON'), encode({0}::VARCHAR), NULL)$$, name)
    ]
    FOR name IN columns
]);

-- SQL that is true where two lists of columns are equal in that way, nulls included.
CREATE OR REPLACE MACRO markov_same_sql(ours, theirs) AS
    markov_each('#', ['true'] || [
        value || ' IS NOT DISTINCT FROM ' || markov_identity_sql(theirs)[i]
        FOR value, i IN markov_identity_sql(ours)
    ], ' AND ');

-- The columns key1, key2, ... of a step, one for each of these names.
CREATE OR REPLACE MACRO markov_keys(step, names) AS [step || '.key' || i FOR i IN range(1, len(names) + 1)];
