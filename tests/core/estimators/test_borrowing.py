"""`borrow=True`: its e-values against exact sums, its invariances, and what it gains."""

from itertools import product

import duckdb
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import orderest_sql as oe
from benchmarks import families, sites
from orderest_sql.core import driver
from orderest_sql.core.counting.blocks import Blocks
from orderest_sql.core.estimators.borrowing import sample as sampling
from orderest_sql.core.estimators.borrowing import urns
from orderest_sql.core.estimators.borrowing.bets import N_FOLDS, Bettor
from orderest_sql.pipeline import borrowing, partitions
from tests.core import tapes
from tests.naive_bayes import sample

USERS = {"state": "page", "by": "user", "order_by": "t"}
EVERY_ORDER = [0.2, 0.3, 0.3, 0.2]


def estimates(events, borrow=True, **options):
    return oe.estimate_order(events, methods="bayes", borrow=borrow, **USERS | options)


def urns_of(paths, k):
    lineup = tapes.lineup([[path] for path in paths])
    lineup = lineup._replace(alphabet=np.concatenate([np.arange(n, dtype=np.int32) for n in lineup.n_states]))
    hashes = np.random.default_rng(0).integers(2**62, size=100)
    return urns.urns_of(lineup, Blocks(lineup, np.full(len(paths), k)), hashes, k)


def log_e_values(paths, k, s):
    """By bets that were learnt from a chain of order k."""
    rng = np.random.default_rng(k)
    others = families.walk(families.unrelated(s, k, rng), 20_000, rng).reshape(200, 100)
    bettor = Bettor(urns_of(others, k), np.arange(200) % N_FOLDS, threads=1)
    bettor.learn(np.ones(200))
    return bettor.bets(0.5, varies=True).log_e_values(urns_of(paths, k), np.zeros(len(paths), np.int64))


@pytest.mark.parametrize(
    ("run", "k"), [("0011222", 1), ("012011021", 2), ("0102001210", 2), ("0010011011010", 3)]
)
def test_an_e_value_averages_exactly_1_over_all_shuffles(run, k):
    run = tuple(map(int, run))
    orders, kept = (
        {run[: k - 1] + rest for rest in product(set(run), repeat=len(run) - k + 1)},
        sorted(sample([run], k - 1)),
    )
    logs = log_e_values([path for path in orders if sorted(sample([path], k - 1)) == kept], k, max(run) + 1)
    assert logs.std() > 0.1
    assert np.exp(logs).mean() == pytest.approx(1)


def test_an_e_value_averages_1_where_a_wide_urn_is_split():
    rng = np.random.default_rng(0)
    paths = np.array([rng.permutation(40)[:20] for _ in range(20_000)])
    assert not urns_of(paths[:1], 1).is_whole[0]
    e_values = np.exp(log_e_values(paths, 1, 40))
    assert e_values.std() > 0.5
    assert e_values.mean() == pytest.approx(1, abs=4 * e_values.std() / len(paths) ** 0.5)


@pytest.fixture(scope="module")
def site():
    return sites.visitors(3000, 30, sites.SITES[0], EVERY_ORDER, np.random.default_rng(1))


def test_short_users_gain_and_are_seldom_said_to_have_too_much(site):
    events, orders = site
    alone, found = estimates(events, borrow=False), estimates(events)
    assert (found["best_order"] == orders).mean() > (alone["best_order"] == orders).mean() + 0.1
    assert (found["at_least"] > 0).mean() > (alone["at_least"] > 0).mean() + 0.1
    assert (found["at_least"] > orders).mean() <= 0.02
    scores = oe.order_scores(events, borrow=True, **USERS)
    assert scores.group_by("user", maintain_order=True).max()["posterior"].equals(found["probability"])


@pytest.mark.parametrize("order", [1, 2])
def test_users_of_one_order_nearly_all_get_it(order):
    events, _ = sites.visitors(3000, 30, sites.SITES[0], np.eye(3)[order], np.random.default_rng(order))
    assert (estimates(events)["best_order"] == order).mean() >= 0.96


def test_a_few_deep_users_are_found_as_often_as_alone():
    rng = np.random.default_rng(3)
    events, _ = sites.visitors(2000, 100, sites.SITES[0], [0, 1], rng)
    deep = families.table([families.walk(families.unrelated(6, 2, rng), 100, rng) for _ in range(100)])
    events = pl.concat([events, deep.with_columns(pl.col("user") + 2000)])
    alone, found = ((estimates(events, borrow)["best_order"][2000:] == 2).mean() for borrow in (False, True))
    assert 0.3 < alone <= found + 0.02


def test_few_groups_and_groups_that_share_nothing_are_left_alone(site):
    rng = np.random.default_rng(4)
    apart = families.table([families.walk(families.unrelated(8, 1, rng), 100, rng) for _ in range(500)])
    for events in (apart, site[0].filter(pl.col("user") < 20), site[0].clear()):
        assert_frame_equal(estimates(events), estimates(events, borrow=False))
    pooled = {"by": None, "session": "user"}
    assert_frame_equal(estimates(site[0], **pooled), estimates(site[0], borrow=False, **pooled))


def test_keys_and_states_of_128_bits(site):
    wide = site[0].with_columns(pl.col("user", "page").cast(pl.UInt128) + pl.lit(2**127, pl.UInt128))
    assert (estimates(wide)["best_order"] == site[1]).mean() > 0.5


def test_unlike_visits_are_not_taken_for_memory():
    rng = np.random.default_rng(5)
    events, _ = sites.visitors(10_000, 10, (8, "avoid", 1.5), [0, 1], rng)
    found = estimates(events.with_columns(visit="user", user=pl.col("user") // 10), session="visit")
    assert (found["at_least"] == 1).mean() > 0.9
    assert (found["at_least"] <= found["best_order"]).all()
    assert (found["at_least"] > 1).mean() <= 0.02


def test_the_sample_is_the_same_however_the_table_comes(site, monkeypatch, tmp_path):
    events, unsampled = site[0].with_columns(pl.format("u{}", "user").alias("user")), estimates(site[0])
    for module in (sampling, borrowing):
        monkeypatch.setattr(module, "SAMPLE_SIZE", 30_000)
    expected = estimates(events)
    assert not expected["probability"].sort().equals(unsampled["probability"].sort())
    other = events.with_columns(pl.format("p{}", 9 - pl.col("page")).cast(pl.Categorical).alias("page"))
    other = other.sample(fraction=1, shuffle=True, seed=0)
    other.write_parquet(tmp_path / "events.parquet", row_group_size=5000)
    monkeypatch.setattr(driver, "LARGEST_BATCH", 3000)
    monkeypatch.setattr(partitions, "ROWS_IN_MEMORY", 20_000)
    relation = duckdb.connect(config={"threads": 1}).from_arrow(other.to_arrow())
    for found in (estimates(other), estimates(tmp_path / "events.parquet"), estimates(relation).pl()):
        assert_frame_equal(found, expected, check_exact=True)


def test_most_msnbc_visitors_show_memory_and_none_beyond_a_shuffle(data_dir):
    events = (
        pl.read_parquet(data_dir / "msnbc.parquet").filter(pl.len().over("user") >= 10).sort("user", "pos")
    )
    events = events.select("user", t="pos", page=pl.col("page").rank("dense"))
    assert (estimates(events)["at_least"] >= 1).mean() >= 0.55
    _, first, second, *_ = oe.order_mix(events, **USERS)["at_least_low"]
    assert (first >= 0.5, second >= 0.03) == (True, True)

    events = events.filter(pl.col("user") % 4 == 0)
    runs = events.group_by("user", maintain_order=True).agg("page")["page"].to_list()
    shuffled = events.with_columns(page=tapes.shuffles(runs, 2, 1)[0])
    assert (estimates(shuffled)["at_least"] >= 2).mean() < 0.01
    assert oe.order_mix(shuffled, **USERS)["at_least_low"][2] < 0.002
