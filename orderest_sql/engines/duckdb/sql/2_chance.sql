-- SQL for the rows of `questions`, each with the chance of its code after its lags. The pooled contexts
-- take their turns from the shortest on, and then the owner's do: chance = own + backoff * the chance so far.
CREATE OR REPLACE MACRO markov_chance_sql(questions, cells, has_groups, max_order) AS
    list_reduce(
        [
            markov_fill($$
                SELECT so_far.* REPLACE (coalesce(own, 0) + coalesce(node.backoff, 1) * chance AS chance)
                FROM (?) AS so_far
                LEFT JOIN (FROM nodes WHERE depth = {depth} AND {whose}) AS node ON {same_owner} {same_lags}
                LEFT JOIN (FROM {cells} WHERE depth = {depth} AND {whose}) AS cell
                    ON cell.node = node.node AND cell.code = so_far.code
            $$, MAP {
                'cells': cells,
                'depth': (turn % (max_order + 1))::VARCHAR,
                'whose': if(turn <= max_order, 'owner = 0', 'owner > 0'),
                'same_owner': if(turn <= max_order, 'true', 'node.owner = so_far.owner'),
                'same_lags': markov_each(
                    'AND node.lag# = so_far.lag#', range(1, turn % (max_order + 1) + 1), ' '
                )
            })
            FOR turn IN range((max_order + 1) * if(has_groups, 2, 1))
        ],
        lambda so_far, next: replace(next, '?', so_far),
        'SELECT *, 0::DOUBLE AS chance FROM ' || questions
    );
