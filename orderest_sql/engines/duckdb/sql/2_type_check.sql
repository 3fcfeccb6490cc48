-- SQL that is true if the columns have types that fit the call, and raises an error if not.
CREATE OR REPLACE MACRO markov_type_check_sql(columns, first_key, gap) AS
    markov_fill($$CASE
        {nested}
        WHEN regexp_matches(typeof({key}), '^(VARCHAR|JSON)') THEN error(
            'The first order_by column, ' || {name} || ', is text, and times sorted as text come out wrong. '
            || 'Parse it first, in a view with CAST(... AS TIMESTAMP).')
        WHEN {gap} = 'none' OR {key} IS NULL THEN true
        WHEN regexp_full_match(typeof({key}), 'DATE|INTERVAL|TIME|TIME_NS|TIMESTAMP.*') THEN if(
            {gap} = 'duration', true,
            error('gap has no unit, but ' || {name} || ' holds times. '
                || 'Pass a duration: gap := INTERVAL 30 MINUTE.'))
        WHEN regexp_matches(typeof({key}), '^(\w*INT|FLOAT|DOUBLE|DECIMAL|BIGNUM)') THEN if(
            {gap} = 'number', true,
            error('gap is a duration, but ' || {name} || ' holds plain numbers. '
                || 'Pass gap as a number in the column''s own unit, or cast the column to a time.'))
        ELSE error(
            'gap needs times or numbers in ' || {name} || ', which is ' || typeof({key}) || '. Drop gap.')
    END$$, MAP {
        'key': 'source.' || markov_quote(first_key),
        'name': markov_literal(markov_quote(first_key)),
        'gap': markov_literal(
            CASE WHEN gap IS NULL THEN 'none' WHEN markov_is_number(gap) THEN 'number' ELSE 'duration' END
        ),
        'nested': markov_each('#', [
            format($$WHEN regexp_matches(typeof(source.{0}), '^(STRUCT|TUPLE|MAP|UNION)|\]$') THEN error(
                'Column ' || {1} || ' is ' || typeof(source.{0}) || ', but one plain value per row '
                || 'is needed. Select a field of it, unnest it or cast it first. '
                || 'If it is a list of states for each session, drop order_by.')$$,
                markov_quote(name), markov_literal(markov_quote(name)))
            FOR name IN columns
        ], ' ')
    });
