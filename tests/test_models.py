"""The model as users meet it: how well it predicts, how it is stored, and what is refused."""

import math

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest

import orderest_sql as oe
from benchmarks import families
from orderest_sql.core.estimators.model import pruning
from orderest_sql.engines.duckdb.counts import macro_script
from tests import messy, naive_model

POOLED = {"state": "page", "session": "user", "order_by": "t"}
USERS = {"state": "page", "by": "user", "order_by": "t"}
SQL = "'events', 'page', order_by := ['t'], model := 'model'"


@pytest.fixture(scope="module")
def chain():
    return np.random.default_rng(0).dirichlet(np.full(5, 0.4), (5, 5))


def table_of(paths):
    return families.table(paths).with_columns(t=pl.int_range(pl.len()).over("user"))


def visits(table, n_visits, length, seed):
    rng = np.random.default_rng(seed)
    return table_of(families.walk(table, n_visits * length, rng).reshape(n_visits, length))


@pytest.fixture(scope="module")
def events(chain):
    return visits(chain, 20, 30, seed=1)


@pytest.fixture(scope="module")
def model(events):
    return oe.fit(events, **USERS)


@pytest.fixture(scope="module")
def con():
    with duckdb.connect() as connection:
        yield connection.execute(macro_script())


def query(con, text, events, model):
    return con.register("events", events).register("model", model).sql(text).pl()


def mean_bits(events, model, layout=POOLED, where=None):
    return (
        oe.surprise(events, model=model, **layout)
        .filter(pl.col("t") > 0 if where is None else where)["bits"]
        .mean()
    )


def test_finds_a_chain_and_little_else(chain):
    model = oe.fit(visits(chain, 1, 100_000, seed=1), **POOLED)
    assert model["k"].max() == 2
    for row in model.filter(pl.col("k") == 2, pl.col("count") > 500).rows(named=True):
        assert row["probability"] == pytest.approx(chain[*row["context"], row["state"]], abs=0.03)


def test_noise_needs_no_context():
    assert oe.fit(np.random.default_rng(0).integers(6, size=20_000))["k"].max() == 0


def test_recommend_order_foretells_the_gain_on_new_sessions(chain):
    train, test = visits(chain, 300, 20, seed=1), visits(chain, 2000, 20, seed=2)
    [advice] = oe.recommend_order(train, **POOLED).rows(named=True)
    first, useful = (
        mean_bits(test, oe.fit(train, **POOLED, max_order=k)) for k in (1, advice["useful_order"])
    )
    assert advice["gain"] == pytest.approx(1 - useful / first, abs=0.02)


def test_dropping_contexts_costs_little(chain, monkeypatch):
    train, test = visits(chain, 300, 20, seed=1), visits(chain, 2000, 20, seed=2)
    model = oe.fit(train, **POOLED)
    monkeypatch.setattr(pruning.Pruner, "passing_grade", lambda *_: 0)
    whole = oe.fit(train, **POOLED)
    assert model.height < whole.height / 2
    assert mean_bits(test, model) < 1.005 * mean_bits(test, whole)


@pytest.mark.parametrize(("n_users", "length"), [(300, 60), (2, 5000)])
@pytest.mark.parametrize(("unlike", "most"), [(0, 1.005), (1.5, 0.95)])
def test_groups_lean_on_the_pooled_model_as_far_as_they_are_alike(chain, n_users, length, unlike, most):
    rng = np.random.default_rng(0)
    paths = [families.walk(chain * np.exp(rng.normal(0, unlike, 5)), length, rng) for _ in range(n_users)]
    events, later = table_of(paths), pl.col("t") >= 0.7 * length
    model = oe.fit(events.filter(~later), **USERS)
    assert mean_bits(events, model, USERS, later) < most * mean_bits(events, model, POOLED, later)


def test_an_unknown_group_gets_the_pooled_model(events, model):
    strangers = events.with_columns(pl.col("user") + 1000)
    assert mean_bits(strangers, model, USERS) == pytest.approx(mean_bits(events, model.filter("pooled")))


def test_surprise_is_what_predict_next_said_and_neither_looks_ahead(events, model):
    scored = oe.surprise(events, model=model, **USERS)
    for t in (1, 2, 7):
        said = oe.predict_next(events.filter(pl.col("t") < t), model=model, **USERS, top=5)
        both = scored.filter(t=t).join(said, left_on=["user", "page"], right_on=["user", "state"])
        assert both.height == 20
        assert both["bits"].to_list() == pytest.approx((-both["probability"].log(2)).to_list())


@pytest.mark.parametrize("skew", [0, 1.2])
def test_a_large_alphabet_with_groups(con, skew):
    """With even chances, a group's likeliest states are not always near the top of any one context."""
    rng, n_states, n = np.random.default_rng(0), 150, 12_000
    shares = np.arange(1.0, n_states + 1) ** -skew * rng.uniform(1, 2, (3, n_states))
    pages = np.concatenate([rng.choice(n_states, n // 3, p=row / row.sum()) for row in shares])
    pages[1::2] = np.where(rng.random(n // 2) < 0.3, (pages[::2] * 7) % n_states, pages[1::2])
    events = pl.DataFrame(
        {"user": np.arange(n) * 3 // n, "visit": np.arange(n) // 4, "t": range(n), "page": pages}
    )
    layout = {"by": "user", "session": "visit", "order_by": "t"}
    model = oe.fit(events, "page", **layout, max_order=2)
    later = events.filter(pl.col("visit") % 20 == 0, pl.col("t") % 4 < 3)
    rows, oracle = later.to_dicts(), naive_model.Model(model.to_dicts())
    call = f"{SQL}, by := 'user', session := 'visit', max_order := 2"
    expected = naive_model.predict_next(rows, "page", oracle, 1, **layout)
    messy.assert_rows(oe.predict_next(later, "page", model=model, **layout, top=1), expected)
    messy.assert_rows(query(con, f"FROM markov_predict_next({call}, top := 1)", later, model), expected)
    bits = oe.surprise(later, "page", model=model, **layout)["bits"].to_list()
    assert bits == pytest.approx(naive_model.surprise(rows, "page", oracle, **layout))


def test_the_likeliest_state_may_lead_in_neither_the_pooled_model_nor_the_group_s(con):
    pooled = dict.fromkeys(range(20), 0.045) | {99: 0.04} | dict.fromkeys(range(20, 40), 0.002) | {None: 0.02}
    own = dict.fromkeys(range(20, 40), 0.024) | {99: 0.02}
    model = pl.DataFrame(
        [(None, True, 0, False, [], x, 1, p, p, 0.0) for x, p in pooled.items()]
        + [(7, False, 0, False, [], x, 1, p + pooled[x] / 2, p, 0.5) for x, p in own.items()],
        ["user", "pooled", "k", "at_start", "context", "state", "count", "probability", "own", "backoff"],
        orient="row",
    )
    events = pl.DataFrame({"user": [7, 8], "t": 0, "page": 1})
    for top, states in [(1, [99, 0]), (2, [99, 20, 0, 1])]:
        assert oe.predict_next(events, model=model, **USERS, top=top)["state"].to_list() == states
        in_sql = query(con, f"FROM markov_predict_next({SQL}, by := 'user', top := {top})", events, model)
        assert in_sql["state"].to_list() == states


def test_a_state_never_seen_is_the_most_surprising():
    model = oe.fit(list("abac" * 50))
    seen, new = (oe.surprise([*"ab", last], model=model)["bits"][-1] for last in "cz")
    assert seen < new < math.inf


def test_a_model_of_one_event():
    assert oe.predict_next(["b"], model=oe.fit(["a"]))["state"].to_list() == ["a"]


def test_no_events(events, model):
    assert oe.surprise(events.clear(), model=model, **USERS).columns == [*events.columns, "bits"]
    assert oe.predict_next(events.clear(), model=model, **USERS).shape == (0, 4)
    assert oe.fit(events.clear(), **USERS).schema == model.schema


def test_survives_parquet_and_a_duckdb_file(events, model, tmp_path):
    model.write_parquet(tmp_path / "model.parquet")
    with duckdb.connect(tmp_path / "model.duckdb") as con:
        con.from_arrow(model.to_arrow()).create("model")
    expected = oe.surprise(events, model=model, **USERS)
    for name in ("model.parquet", "model.duckdb"):
        assert oe.surprise(events, model=tmp_path / name, **USERS).equals(expected)


def test_a_stored_model_of_version_1(con):
    stored = pl.DataFrame(
        [
            (None, True, 0, False, [], "a", 5, 0.5, 0.5, 0.0),
            (None, True, 0, False, [], "b", 3, 0.375, 0.375, 0.0),
            (None, True, 0, False, [], None, 0, 0.125, 0.125, 0.0),
            (None, True, 1, False, ["a"], "b", 3, 0.6875, 0.5, 0.5),
            (None, True, 1, True, ["a"], "a", 1, 0.625, 0.5, 0.5),
            (7, False, 0, False, [], "b", 1, 0.6875, 0.5, 0.5),
        ],
        ["user", "pooled", "k", "at_start", "context", "state", "count", "probability", "own", "backoff"],
        orient="row",
    )
    events = pl.DataFrame({"user": [1, 1, 1, 1, 7], "t": range(5), "page": list("aabzb")})
    expected = pytest.approx([-math.log2(chance) for chance in (0.5, 0.625, 0.6875, 0.125, 0.6875)])
    assert oe.surprise(events, model=stored, **USERS)["bits"].to_list() == expected
    assert (
        query(con, f"FROM markov_surprise({SQL}, by := 'user')", events, stored)["bits"].to_list() == expected
    )


@pytest.mark.parametrize("dtype", [pl.Int8, pl.Float64, pl.Decimal(9, 2)])
def test_numbers_of_another_type_are_the_same_states(events, model, con, dtype):
    expected, retyped = (
        oe.surprise(events, model=model, **USERS)["bits"],
        events.with_columns(pl.col("page", "user").cast(dtype)),
    )
    assert oe.surprise(retyped, model=model, **USERS)["bits"].equals(expected)
    in_sql = query(con, f"FROM markov_surprise({SQL}, by := 'user')", retyped, model)
    assert in_sql["bits"].to_list() == pytest.approx(expected.to_list())


def test_a_relation_with_uuids(events, model):
    ids = duckdb.from_arrow(events).select(
        'md5("user"::VARCHAR)::UUID AS user, t, md5(page::VARCHAR)::UUID AS page'
    )
    bits = oe.surprise(ids, model=oe.fit(ids, **USERS), **USERS).pl()["bits"]
    assert bits.mean() == pytest.approx(oe.surprise(events, model=model, **USERS)["bits"].mean(), rel=0.02)


def test_a_fraction_is_not_the_whole_number_below_it():
    model = oe.fit([1, 2] * 20)
    assert oe.surprise([1.5], model=model)["bits"].equals(oe.surprise([9], model=model)["bits"])


def test_pandas_keeps_its_index_and_other_columns(events):
    frame = events.to_pandas().assign(other=object()).set_index("t")
    model = oe.fit(frame, **USERS)
    assert model["user"].isna().equals(model["pooled"])
    scored = oe.surprise(frame, model=model, **USERS)
    pd.testing.assert_frame_equal(scored.drop(columns="bits"), frame)
    assert (
        scored["bits"].to_list()
        == oe.surprise(events, model=oe.fit(events, **USERS), **USERS)["bits"].to_list()
    )


@pytest.mark.parametrize(
    "kind", [pl.DataFrame.clone, pl.DataFrame.to_arrow, pl.DataFrame.to_pandas, duckdb.from_arrow]
)
def test_sessions_as_lists(events, model, con, kind):
    lists = events.group_by("user", maintain_order=True).agg("page")
    scored = pl.DataFrame(messy.plain(oe.surprise(kind(lists), "page", by="user", model=model)))
    assert scored.columns[:5] == ["user", "page", "session", "step", "bits"]
    expected = pytest.approx(oe.surprise(events, model=model, **USERS)["bits"].to_list())
    assert scored["bits"].to_list() == expected
    in_sql = query(
        con, "FROM markov_surprise('events', 'page', by := 'user', model := 'model')", lists, model
    )
    assert in_sql["bits"].to_list() == expected
    said = pl.DataFrame(messy.plain(oe.predict_next(kind(lists), "page", by="user", model=model)))
    assert said["state"].to_list() == oe.predict_next(events, model=model, **USERS)["state"].to_list()


def test_a_lazy_result_reads_nothing_until_it_is_collected(events, model):
    def refuse():
        raise AssertionError

    unread = pl.defer(refuse, schema=events.schema)
    for function in (oe.surprise, oe.predict_next):
        assert isinstance(function(unread, model=model, **USERS), pl.LazyFrame)


def test_bits_stay_with_their_rows_when_the_plan_has_no_fixed_order(events, model):
    shuffled = events.lazy().select(pl.struct(pl.all()).shuffle().alias("row")).unnest("row")
    scored = oe.surprise(shuffled, model=model, **USERS).collect().sort("user", "t")
    assert scored.equals(oe.surprise(events, model=model, **USERS))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda events, model: (events, events), "not a model"),
        (lambda events, model: (events, oe.block_counts(events, **USERS)), "not a model"),
        (lambda events, model: (events, model.filter(~pl.col("pooled"))), "keeping the pooled rows"),
        (lambda events, model: (events, oe.fit(events.clear(), **POOLED)), "fitted to no events"),
        (lambda events, model: (events, pl.concat([model, model])), "do not add up to 1"),
        (lambda events, model: (events, model.filter(pl.col("state").ne_missing(1))), "do not add up to 1"),
        (lambda events, model: (events, model.rename({"user": "country"})), "same by as to fit"),
        (lambda events, model: (events.cast({"page": pl.String}), model), "page.* but the model's"),
        (lambda events, model: (events.cast({"user": pl.String}), model), "user.* but the model's"),
        (lambda events, model: (events.with_columns(bits=1), model), "Rename it or drop it"),
    ],
)
def test_what_does_not_fit_is_refused(events, model, con, spoil, message):
    events, model = spoil(events, model)
    with pytest.raises(oe.OrderestError, match=message):
        oe.surprise(events, model=model, **USERS)
    with pytest.raises(duckdb.InvalidInputException, match=message):
        query(con, f"FROM markov_surprise({SQL}, by := 'user')", events, model)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (f"markov_surprise({SQL}, max_order := 1)", "Pass max_order := "),
        (f"markov_predict_next({SQL}, top := 0)", "top must be"),
        ("markov_surprise('events', 'page', order_by := ['t'])", "model must name"),
    ],
)
def test_wrong_calls_of_the_macros(events, model, con, call, message):
    with pytest.raises(duckdb.Error, match=message):
        query(con, f"FROM {call}", events, model)


def test_msnbc(data_dir):
    pages = pl.read_parquet(data_dir / "msnbc.parquet").rename({"pos": "t"}).filter(pl.col("user") % 10 == 1)
    assert oe.fit(pages, **POOLED).height < oe.block_counts(pages, **POOLED).height / 3
    regulars = pages.filter(pl.len().over("user") >= 40)
    later = pl.col("t").rank().over("user") > 0.7 * pl.len().over("user")
    model = oe.fit(regulars.filter(~later), **USERS)
    assert mean_bits(regulars, model, USERS, later) < 0.98 * mean_bits(regulars, model, POOLED, later)
