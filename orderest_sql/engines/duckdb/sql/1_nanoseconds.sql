-- A duration's text, such as '30m', '1 day 02:00:00' or '1500ns', in nanoseconds.
-- Fields are written as part['unit'], because part.unit is null in the argument of query().
CREATE OR REPLACE MACRO markov_nanoseconds(duration) AS
    [
        if(regexp_full_match(text, '(?:@duration_part)+'), list_sum([
            -- In whole numbers, which are exact: the digits times the unit, over a power of ten.
            replace(part['amount'], '.', '')::HUGEINT * (MAP @duration_units)[lower(part['unit'])]
            // ('1' || repeat('0', len(split_part(part['amount'], '.', 2))))::HUGEINT
            FOR part IN regexp_extract_all(text, '@duration_part', ['amount', 'unit'])
        ]), error('Cannot read gap := ' || duration || '. @duration_help'))
        FOR text IN [regexp_replace(duration, '@clock', '@clock_in_units')]
    ][1];
