"""Every route fits the same model to a messy table, and predicts with it as the oracle does."""

from dataclasses import replace
from functools import cache

import pytest

import orderest_sql as oe
from orderest_sql.engines.duckdb.counts import macro_script
from orderest_sql.pipeline import partitions
from tests import messy, naive, naive_model
from tests.messy import quote_text

KINDS = {
    "frame": lambda case: case.frame,
    "lazy": lambda case: case.frame.lazy(),
    "arrow": lambda case: case.frame.to_arrow(),
    "pandas": lambda case: case.frame.to_pandas(use_pyarrow_extension_array=True),
    "relation": lambda case: case.connect().table("events"),
}


def earlier(case):
    """Half the rows, so that some states and groups of the rest are new."""
    return replace(case, frame=case.frame.head(case.frame.height // 2 + 1))


# A case whose rows are all skipped gives no model.
SEEDS = [
    seed
    for seed in range(messy.EVERY_TYPE + 10)
    if any(group.states for group in earlier(messy.case(seed)).expected(naive.groups))
]
seeds = pytest.mark.parametrize("seed", SEEDS)


def fit(events, case):
    return oe.fit(events, case.state, **case.layout, max_order=min(3, case.options["max_order"]))


@cache
def reference(seed):
    """The model, and what the oracle makes of it."""
    case = messy.case(seed)
    model = fit(earlier(case).frame, case)
    oracle = naive_model.Model(messy.plain(model))
    bits = case.expected(naive_model.surprise, model=oracle)
    return (
        model,
        [row | {"bits": value} for row, value in zip(messy.plain(case.frame), bits, strict=True)],
        case.expected(naive_model.predict_next, model=oracle, top=2),
    )


@seeds
@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_table(kind, seed):
    case, (expected_model, bits, predictions) = messy.case(seed), reference(seed)
    model, events = fit(KINDS[kind](earlier(case)), case), KINDS[kind](case)
    messy.assert_rows(model, messy.plain(expected_model))
    messy.assert_rows(oe.surprise(events, case.state, model=model, **case.layout), bits)
    messy.assert_rows(oe.predict_next(events, case.state, model=model, **case.layout, top=2), predictions)


@seeds
def test_the_macros(seed):
    case, (model, bits, predictions) = messy.case(seed), reference(seed)
    con = case.connect()
    con.execute(macro_script())
    con.from_arrow(model.to_arrow()).create("model")
    lists = {"order_by": case.sql_order_by, "by": case.by, "session": case.session}
    arguments = f"'events', {quote_text(case.state)}, gap := {case.sql_gap}, model := 'model', max_order := 3"
    arguments += "".join(
        f', "{name}" := [{", ".join(map(quote_text, names))}]' for name, names in lists.items()
    )
    messy.assert_rows(con.sql(f"FROM markov_surprise({arguments})"), bits)
    messy.assert_rows(con.sql(f"FROM markov_predict_next({arguments}, top := 2)"), predictions)


@seeds
def test_the_model_is_the_same_part_by_part_and_in_any_order_of_rows(seed, monkeypatch):
    case = earlier(messy.case(seed))
    frame = case.frame if oe.ROW_ORDER in case.order_by else case.frame.reverse()
    expected = messy.plain(reference(seed)[0])
    monkeypatch.setattr(partitions, "ROWS_IN_MEMORY", 40)
    monkeypatch.setattr(partitions, "FAN_OUT", 3)
    messy.assert_rows(fit(frame.lazy(), case), expected)


@seeds
def test_each_probability_is_the_chance_after_its_context(seed):
    rows = messy.plain(reference(seed)[0])
    oracle, n_keys = naive_model.Model(rows), len(messy.case(seed).by)
    for row in rows:
        group = None if row["pooled"] else naive.sort_key(list(row.values())[:n_keys])
        run = row["context"] if row["at_start"] else [object(), *row["context"]]
        assert oracle.chance(group, run, row["state"]) == pytest.approx(row["probability"])
        assert sum(oracle.chance(group, run, x) for x in [*oracle.states, None]) == pytest.approx(1)


def test_the_cases_are_not_trivial():
    rows = [row for seed in SEEDS for row in messy.plain(reference(seed)[0])]
    kinds = {(row["pooled"], row["k"], row["at_start"]) for row in rows}
    assert {
        (pooled, k, start) for pooled in (True, False) for k in (0, 1, 2) for start in (True, False)
    } <= kinds
