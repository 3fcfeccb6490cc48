-- The names of keys in a result. One that clashes with a result column gains "_by".
CREATE OR REPLACE MACRO markov_key_names(names, results) AS [
    if(
        lower(name) IN results,
        [
            name || repeat('_by', n) FOR n IN range(1, len(names) + 1)
            IF lower(name || repeat('_by', n)) NOT IN [lower(other) FOR other IN names]
        ][1],
        name
    )
    FOR name IN names
];
