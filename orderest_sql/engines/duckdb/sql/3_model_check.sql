-- SQL that is true if the model is whole and fits the events, and raises an error if not.
CREATE OR REPLACE MACRO markov_model_check_sql(state, "by", max_order) AS
markov_fill($query$
    CASE
        WHEN (SELECT NOT list_has_all(names, @model) FROM markov_described) THEN error(
            'This is not a model: it lacks some of the columns that fit makes. Pass a table that fit made.')
        WHEN {has_by} AND (SELECT list_sort(keys) NOT IN ([], list_sort({keys})) FROM markov_described)
            THEN error('The model''s groups are by other columns. Pass the same by as to fit, '
                || 'or none for the pooled model. Other keys can go in session.')
        {kinds_differ}
        WHEN (SELECT count(state) = 0 FROM markov_model WHERE pooled)
            THEN error('The model lacks its pooled rows, or was fitted to no events. @use_whole_model')
        WHEN (SELECT abs(sum(own) - 1) < @rounding FROM markov_model WHERE pooled AND depth = 0) IS NOT true
            THEN error('The model''s pooled chances do not add up to 1. @use_whole_model')
        WHEN (SELECT max(depth) > {max_order} FROM markov_model) THEN error(
            'The model has longer contexts than max_order. Pass max_order := '
            || (SELECT max(depth) FROM markov_model) || '.')
        ELSE true
    END
$query$, MAP {
    'max_order': max_order::VARCHAR,
    'has_by': (len("by") > 0)::VARCHAR,
    'keys': '[' || markov_each('#', [markov_literal(name) FOR name IN markov_key_names("by", @model)]) || ']',
    'kinds_differ': markov_each('#', [
        format($$WHEN {2} <> (SELECT {3} FROM markov_described) THEN error(
            'Column ' || {0} || ' is ' || typeof(source.{4}) || ', but the model''s is '
            || (SELECT types[{1}] FROM markov_described)
            || '. Cast it in a view, or fit the model to such events.')$$,
            markov_literal(markov_quote(pair[1])), markov_literal(pair[2]),
            markov_kind_sql('typeof(source.' || markov_quote(pair[1]) || ')'),
            markov_kind_sql('types[' || markov_literal(pair[2]) || ']'), markov_quote(pair[1]))
        FOR pair IN [[name, markov_key_names("by", @model)[i]] FOR name, i IN "by"] || [[state, 'state']]
    ], ' ')
});
