-- SQL that is true where a step has the context of `so_far` in this turn. Turns 0 to max_order are the pooled
-- model's, one for each depth, and the later ones are the owner's.
CREATE OR REPLACE MACRO markov_same_context_sql(step, turn, max_order) AS
    markov_each(
        'AND ' || step || '.# = so_far.#',
        if(turn > max_order, ['owner'], []) || ['lag' || n FOR n IN range(1, turn % (max_order + 1) + 1)], ' '
    );

-- SQL for the rows of `questions`, each with the chance of its code after its lags. The owner's contexts take
-- their turns from the longest down, and then the pooled ones do. Each adds its cell's `share`, and leaves
-- the `rest` of the weight to the next. Once none is left, a null key spares the row its look-ups.
CREATE OR REPLACE MACRO markov_chance_sql(questions, cells, has_groups, max_order) AS
    list_reduce(
        [
            markov_fill($$
                SELECT so_far.* REPLACE (
                    chance + weight * coalesce(share, 0) AS chance,
                    weight * coalesce(rest, node.backoff, 1) AS weight
                )
                FROM (?) AS so_far
                LEFT JOIN (FROM {cells} WHERE depth = {depth} AND {whose}) AS cell
                    ON cell.code = if(weight > 0, so_far.code, NULL) {same_cell}
                LEFT JOIN (FROM nodes WHERE depth = {depth} AND {whose}) AS node
                    ON node.depth = if(weight > 0 AND rest IS NULL, {depth}, NULL) {same_node}
            $$, MAP {
                'cells': cells,
                'depth': (turn % (max_order + 1))::VARCHAR,
                'whose': if(turn <= max_order, 'owner = 0', 'owner > 0'),
                'same_cell': markov_same_context_sql('cell', turn, max_order),
                'same_node': markov_same_context_sql('node', turn, max_order)
            })
            FOR turn IN range((max_order + 1) * if(has_groups, 2, 1) - 1, -1, -1)
        ],
        lambda so_far, next: replace(next, '?', so_far),
        'SELECT *, 0::DOUBLE AS chance, 1::DOUBLE AS weight FROM ' || questions
    );
