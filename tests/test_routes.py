"""Every route from a messy table to an estimate gives the oracle's answer."""

from dataclasses import replace
from functools import cache

import polars as pl
import pytest

import orderest_sql as oe
from orderest_sql.engines.duckdb.quoting import quote_name
from tests import messy, naive

METHODS = ["bayes", "bic", "chi", "aic", "dirichlet"]
# The oracle has no such columns, so every route must agree with the one from a DataFrame.
BEYOND_ORACLE = {"status", "at_least", "heldout_bits"}
NOT_IN_COUNTS = {"n_tied", "n_skipped", "status", "at_least"}
# The options that each aggregate takes, and the column that it gives.
AGGREGATES = {
    "markov_order": ("best_order", ["max_order"]),
    "bic_order": ("bic_order", ["max_order", "common_sample", "parameters"]),
    "chi_order": ("chi_order", ["gamma", "beta"]),
    "markov_estimate": (None, ["max_order", "common_sample", "parameters", "gamma", "beta"]),
    "markov_scores": (None, ["max_order", "common_sample", "parameters", "alpha", "prior", "gamma", "beta"]),
}

many_seeds = pytest.mark.parametrize("seed", range(6 * messy.EVERY_TYPE))
seeds = pytest.mark.parametrize("seed", range(2 * messy.EVERY_TYPE))


def call(function, events, case, **options):
    return function(events, case.state, **case.layout, **case.options, **options)


@cache
def reference(seed):
    """The estimates and scores of a DataFrame, once they have been held equal to the oracle's."""
    case = messy.case(seed)
    estimates = call(oe.estimate_order, case.frame, case, methods=METHODS)
    scores = call(oe.order_scores, case.frame, case)
    messy.assert_rows(
        estimates, case.expected(naive.estimate, **case.options, methods=METHODS), BEYOND_ORACLE
    )
    messy.assert_rows(scores, case.expected(naive.scores, **case.options), BEYOND_ORACLE)
    return messy.plain(estimates), messy.plain(scores)


def numbered_keys(rows, case):
    """Rows with the `by` columns renamed to their places, since their names depend on the other columns."""
    return [
        {place if place < len(case.by) else name: value for place, (name, value) in enumerate(row.items())}
        for row in rows
    ]


def group_numbers(case):
    """Each row's group, numbered in the oracle's order. In an aggregate, grouping is the engine's work."""
    keys = [naive.sort_key(row[name] for name in case.by) for row in messy.plain(case.frame)]
    ordered = sorted(set(keys))
    return [ordered.index(key) for key in keys]


@many_seeds
def test_a_dataframe(seed):
    estimates, scores = reference(seed)
    assert len(scores) == len(estimates) * (messy.case(seed).options["max_order"] + 1)


def test_the_cases_are_not_trivial():
    rows = [row for seed in range(2 * messy.EVERY_TYPE) for row in reference(seed)[0]]
    for method in ["best", *METHODS[1:]]:
        assert {0, 1, 2, None} <= {row[f"{method}_order"] for row in rows}
    assert any(row["n_tied"] and row["n_skipped"] for row in rows)


@seeds
@pytest.mark.parametrize("kind", ["lazy", "arrow", "relation", "parquet", "pandas"])
def test_each_kind_of_table(kind, seed, tmp_path):
    case = messy.case(seed)
    if kind == "parquet":
        events = tmp_path / "events.parquet"
        case.frame.write_parquet(events, row_group_size=50)
    else:
        events = {
            "lazy": case.frame.lazy,
            "arrow": case.frame.to_arrow,
            "relation": lambda: case.connect().table("events"),
            "pandas": lambda: case.frame.to_pandas(use_pyarrow_extension_array=True),
        }[kind]()
    estimates, scores = reference(seed)
    messy.assert_rows(call(oe.estimate_order, events, case, methods=METHODS), estimates)
    messy.assert_rows(call(oe.order_scores, events, case), scores)
    tests = [oe.order_tests(table, case.state, **case.layout, max_order=2) for table in (events, case.frame)]
    messy.assert_rows(tests[0], messy.plain(tests[1]))


@pytest.mark.parametrize("seed", range(messy.EVERY_TYPE))
def test_a_plain_sequence(seed):
    case = messy.case(seed)
    states = case.frame.get_column(case.state)
    layout = {"by": None, "order_by": oe.ROW_ORDER, "session": None, "gap": None}
    expected = case.expected(naive.scores, **layout, **case.options)
    messy.assert_rows(oe.order_scores(states, **case.options), expected, BEYOND_ORACLE)


def options_of(aggregate, case):
    return {name: case.options[name] for name in AGGREGATES[aggregate][1] if name in case.options}


def assert_aggregates(result, seed):
    """`result` has a row for each group, in order, with the value of each aggregate."""
    case = messy.case(seed)
    estimates, scores = (numbered_keys(rows, case) for rows in reference(seed))
    keys = range(len(case.by))
    # An aggregate cannot see that a key is null, so it has the status of a group with an id, never no_id.
    with_ids = replace(case, frame=case.frame.with_columns(nth=pl.Series(group_numbers(case))), by=["nth"])
    statuses = call(oe.estimate_order, with_ids.frame, with_ids, methods="bayes")["status"]
    estimates = [row | {"status": status} for row, status in zip(estimates, statuses, strict=True)]
    for aggregate, (column, _) in AGGREGATES.items():
        values = result[aggregate].to_list()
        if column:
            assert values == [row[column] for row in estimates], aggregate
        elif aggregate == "markov_estimate":
            drop = {*keys, "aic_order", "dirichlet_order"}
            messy.assert_rows(values, [{n: row[n] for n in row if n not in drop} for row in estimates])
        else:
            rows = [row for group in values for row in group]
            messy.assert_rows(rows, [{n: row[n] for n in row if n not in keys} for row in scores])


@seeds
@pytest.mark.parametrize("context", ["agg", "over"])
def test_polars_expressions(context, seed):
    case = messy.case(seed)
    layout = {"order_by": case.order_by, "session": case.session, "gap": case.gap}
    expressions = [getattr(oe, name)(case.state, **layout, **options_of(name, case)) for name in AGGREGATES]
    frame = case.frame.with_columns(nth=pl.Series(group_numbers(case)))
    if context == "over":
        result = frame.select("nth", *(expression.over("nth") for expression in expressions))
        result = result.unique("nth", keep="last").sort("nth")
    elif case.by:
        result = frame.lazy().group_by("nth").agg(expressions).sort("nth").collect()
    else:
        result = frame.select(expressions)
    assert_aggregates(result, seed)


@seeds
def test_sql_aggregates(seed):
    case = messy.case(seed)
    con = case.connect()
    oe.register(con)

    def row(names):
        return f"({', '.join(map(quote_name, names))})" if names else "NULL"

    calls = [
        f"{name}({quote_name(case.state)}, {row(case.sql_order_by)}, session := {row(case.session)}, "
        f"gap := {case.sql_gap}"
        + "".join(f", {option} := {value!r}" for option, value in options_of(name, case).items())
        + f") AS {name}"
        for name in AGGREGATES
    ]
    nth = f"{group_numbers(case)}[rowid + 1]"
    query = f"SELECT {nth} AS nth, {', '.join(calls)} FROM events GROUP BY nth ORDER BY nth ASC"
    assert_aggregates(con.sql(query).pl(), seed)


@pytest.mark.parametrize(
    ("engine", "seed"),
    [("polars", seed) for seed in range(3 * messy.EVERY_TYPE)]
    + [("duckdb", seed) for seed in range(messy.EVERY_TYPE)],
)
def test_from_native_counts(engine, seed):
    case = messy.case(seed)
    max_order, gamma = case.options["max_order"], case.options.get("gamma", 0.6)
    events = case.frame if engine == "polars" else case.connect().table("events")
    counts = oe.block_counts(events, case.state, **case.layout, max_order=max_order, halves=True)
    by = counts.columns[: len(case.by)]
    estimates = messy.plain(oe.estimate_from_counts(counts, by=by, methods=METHODS, **case.options))
    scores = messy.plain(oe.scores_from_counts(counts, by=by, **case.options))

    expected_estimates, expected_scores = [], []
    all_estimates, all_scores = (numbered_keys(rows, case) for rows in reference(seed))
    for place, group in enumerate(case.expected(naive.groups)):
        if not group.states:
            continue
        estimate = {name: value for name, value in all_estimates[place].items() if name not in NOT_IN_COUNTS}
        rows = all_scores[place * (max_order + 1) : (place + 1) * (max_order + 1)]
        bound = estimates[len(expected_estimates)].pop("chi_at_least")
        if naive.frequent_blocks(group, max_order, gamma):
            assert 0 <= bound <= estimate["chi_order"]
            estimate["chi_order"], rows = None, [row | {"delta": None} for row in rows]
        else:
            assert bound == estimate["chi_order"]
        expected_estimates.append(estimate)
        expected_scores += rows
    messy.assert_rows(numbered_keys(estimates, case), expected_estimates)
    messy.assert_rows(numbered_keys(scores, case), expected_scores)
