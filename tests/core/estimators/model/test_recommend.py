import numpy as np
import polars as pl
import pytest

import orderest_sql as oe
from benchmarks import families
from tests import messy

USERS = {"state": "page", "by": "user", "order_by": "t"}
SESSIONS = {"state": "page", "session": "user", "order_by": "t"}


@pytest.mark.parametrize(("s", "n"), [(2, 30), (5, 100), (20, 1000), (500, 1000)])
def test_noise_has_order_0(s, n):
    paths = np.random.default_rng(s).integers(s, size=(100, n))
    assert (oe.recommend_order(families.table(paths), **USERS)["useful_order"] == 0).mean() >= 0.95
    assert oe.recommend_order(families.table(paths), **SESSIONS)["useful_order"].item() == 0


@pytest.mark.parametrize(("s", "k"), [(3, 4), (5, 3), (8, 2), (20, 1)])
def test_names_the_true_order_with_its_bits_and_accuracy(s, k):
    rng = np.random.default_rng(s)
    table = rng.dirichlet(np.full(s, 0.5), (s,) * k)
    path = families.walk(table, 60_000, rng)
    blocks = np.lib.stride_tricks.sliding_window_view(path, k + 1).T
    [row] = oe.recommend_order(path).rows(named=True)
    assert row["useful_order"] == k
    assert row["bits"] == pytest.approx(-np.log2(table[tuple(blocks)]).mean(), rel=0.02)
    assert row["accuracy"] == pytest.approx(table.max(axis=-1)[tuple(blocks[:-1])].mean(), abs=0.015)
    assert row["gain"] == pytest.approx(1 - row["bits"] / row["first_order_bits"])


def test_the_tolerance_decides_whether_a_faint_lag_is_worth_it():
    table = np.array([[[0.54, 0.46]] * 2, [[0.46, 0.54]] * 2])
    path = families.walk(table, 50_000, np.random.default_rng(0))
    assert oe.recommend_order(path)["useful_order"].item() == 0
    assert oe.recommend_order(path, tolerance=0.001)["useful_order"].item() == 2


def test_what_only_one_session_knows_is_no_gain():
    """Each visitor repeats a loop of its own, which is no help with the next visitor."""
    loops = np.random.default_rng(0).integers(30, size=(40, 6))
    events = families.table(np.tile(loops, 20))
    assert oe.recommend_order(events, **SESSIONS)["accuracy"].item() < 0.1
    assert oe.recommend_order(events, **USERS)["accuracy"].min() > 0.8


def test_certain_and_tiny_groups():
    paths = [[1, 2, 3] * 100, [1, 1, 2] * 100, [7] * 50, [1, 2] * 5, [7]]
    result = oe.recommend_order(families.table(paths), **USERS)
    assert result["useful_order"].to_list() == [1, 2, 0, None, None]
    assert result["accuracy"].to_list() == [1, 1, 1, None, None]
    assert result.row(2)[1:] == (0, 0, 0, 0, 1, 1)
    assert set(result.row(3)[1:]) == {None}


@pytest.mark.parametrize("seed", range(messy.EVERY_TYPE))
def test_does_not_depend_on_the_engine_the_rows_order_or_the_states_names(seed):
    case = messy.case(seed)
    expected = messy.plain(oe.recommend_order(case.frame, case.state, **case.layout))
    messy.assert_rows(oe.recommend_order(case.connect().table("events"), case.state, **case.layout), expected)

    states = case.frame.get_column(case.state).alias("")
    states = states.fill_nan(None) if states.dtype.is_float() else states
    renamed = case.frame.with_columns((-states.rank("dense").cast(pl.Int64)).alias("renamed"))
    renamed = renamed if oe.ROW_ORDER in case.order_by else renamed.reverse()
    messy.assert_rows(oe.recommend_order(renamed, "renamed", **case.layout), expected)


@pytest.mark.parametrize("tolerance", [-0.1, 1, 3, "3%", True, float("nan")])
def test_a_wrong_tolerance(tolerance):
    with pytest.raises(oe.OrderestError, match="tolerance must be a share"):
        oe.recommend_order([1, 2], tolerance=tolerance)


def test_real_logs(data_dir):
    pages = oe.recommend_order(data_dir / "msnbc.parquet", "page", session="user", order_by="pos")
    assert pages.row(0)[:2] == (3, pytest.approx(0.12, abs=0.02))
    tickets = oe.recommend_order(data_dir / "helpdesk.parquet", "activity", session="case", order_by="pos")
    assert tickets["useful_order"].item() <= 2
