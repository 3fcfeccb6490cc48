import duckdb
import polars as pl
import pytest

import orderest_sql as oe
from tests import messy

TIDY = {"state": "state", "session": "session", "order_by": "step"}


def sessions(table):
    return table.group_by("session", maintain_order=True).agg("state")["state"].to_list()


@pytest.mark.parametrize("seed", range(3 * messy.EVERY_TYPE))
def test_ties_cuts_and_halves_survive(seed):
    case = messy.case(seed)
    tidy = oe.prepare(case.frame, case.state, **case.layout)
    assert tidy.height == case.frame.height
    by = tidy.columns[: len(case.by)]
    for function, options in ((oe.estimate_order, {"methods": "bic"}), (oe.block_counts, {"halves": True})):
        expected = messy.plain(function(case.frame, case.state, **case.layout, **options))
        result = messy.plain(function(tidy, **TIDY, by=by, **options))
        assert [[*row.values()][len(by) :] for row in result] == [
            [*row.values()][len(by) :] for row in expected
        ]


def test_the_table():
    events = pl.DataFrame(
        {
            "step": ["v", "u", "u", "u", "u", "u", "u"],
            "ts": [1, 1, 2, 2, 3, 50, None],
            "page": ["a", "a", "c", "b", None, "a", "b"],
        }
    )
    tidy = oe.prepare(events, "page", by="step", order_by="ts", gap=10, end="END")
    assert tidy.columns == ["step_by", "session", "step", "state"]
    assert tidy.rows() == [
        *[("u", 0, 0, "a"), ("u", 0, 1, "b"), ("u", 0, 1, "c"), ("u", 0, 2, None), ("u", 0, 3, "END")],
        *[("u", 1, 0, "a"), ("u", 1, 1, "END"), ("v", 2, 0, "a"), ("v", 2, 1, "END"), ("u", None, None, "b")],
    ]


def test_repeats_merge_only_within_a_run():
    assert sessions(oe.prepare([[*"aaabba"], ["a", None, None, "a", "a"]], merge_repeats=True)) == [
        [*"aba"],
        ["a", None, None, "a"],
    ]
    tied = pl.DataFrame({"ts": [1, 2, 2, 3], "page": [*"aaaa"]})
    assert oe.prepare(tied, "page", order_by="ts", merge_repeats=True)["step"].to_list() == [0, 1, 1, 2]


def test_a_long_stay_is_no_pause():
    events = pl.DataFrame({"ts": [0, 8, 16, 24, 40], "page": [*"aaabb"]})
    tidy = oe.prepare(events, "page", order_by="ts", gap=10, merge_repeats=True)
    assert sessions(tidy) == [["a", "b"], ["b"]]


def test_the_commonest_are_counted_after_merging_and_by_weight():
    paths = pl.DataFrame({"path": [[1, 1, 1, 1, 1, 2, None], [3, 4]], "n": [1, 2]})
    tidy = oe.prepare(paths, "path", merge_repeats=True, top_states=1, weight="n")
    assert sessions(tidy) == [["(other)", "(other)", None], ["3", "(other)"], ["3", "(other)"]]


def test_an_end_keeps_whole_numbers_and_skips_empty_sessions():
    assert sessions(oe.prepare([[1, 2], [None]], end=-1)) == [[1, 2, -1], [None]]
    assert sessions(oe.prepare(pl.Series([[200]], dtype=pl.List(pl.UInt8)), end=-1)) == [[200, -1]]
    assert sessions(oe.prepare([[1, 2]], end="END")) == [["1", "2", "END"]]


@pytest.mark.parametrize("kind", [pl.DataFrame.lazy, pl.DataFrame.to_arrow, pl.DataFrame.to_pandas])
def test_weights_repeat_sessions_in_kind(kind):
    paths = kind(pl.DataFrame({"site": [7, 7, 8], "path": [[*"ab"], ["c"], [*"ba"]], "n": [2.0, 0.0, 1.0]}))
    tidy = oe.prepare(paths, "path", by="site", weight="n")
    assert type(tidy) is type(paths)
    assert [tuple(row.values()) for row in messy.plain(tidy)] == [
        *[(7, 0, 0, "a"), (7, 0, 1, "b"), (7, 1, 0, "a"), (7, 1, 1, "b"), (8, 2, 0, "b"), (8, 2, 1, "a")]
    ]


def test_no_rows():
    empty = pl.DataFrame(schema={"path": pl.List(pl.String), "n": pl.Int64})
    assert oe.prepare(empty, "path", merge_repeats=True, top_states=2, end="END", weight="n").shape == (0, 3)


@pytest.mark.parametrize(
    ("weight", "message"),
    [
        *[(-1, "has -1"), (0.5, "has 0.5"), (float("inf"), "has inf"), (float("nan"), "has nan")],
        *[(None, "missing"), ("many", "no number"), (2**63 - 1, "limit is 100,000,000"), (1e300, "limit")],
    ],
)
def test_a_weight_that_is_no_count(weight, message):
    tidy = oe.prepare(pl.LazyFrame({"path": [["a", "b"]], "n": [weight]}), "path", weight="n", top_states=1)
    with pytest.raises(oe.OrderestError, match=message):
        tidy.collect()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weight": "ts"}, "changes within a session"),
        ({"weight": "n"}, "Unknown column 'n'"),
        ({"weight": 2}, "must name a column"),
        ({"end": "b"}, "a state already"),
        ({"end": True}, "must name the state"),
        ({"top_states": 0}, "at least 1"),
        ({"merge_repeats": "yes"}, "true or false"),
    ],
)
def test_a_wrong_option(options, message):
    with pytest.raises(oe.OrderestError, match=message):
        oe.prepare(pl.DataFrame({"ts": [1, 2], "page": ["a", "b"]}), "page", order_by="ts", **options)


def test_a_relation_is_told_what_to_pass():
    with pytest.raises(oe.OrderestError, match=r"relation\.pl"):
        oe.prepare(duckdb.sql("SELECT ['a'] AS path"), "path")


def test_most_patients_do_not_return(data_dir):
    described = {"session": "case_id", "order_by": ["timestamp", "row"]}
    tidy = oe.prepare(data_dir / "sepsis.parquet", "activity", **described, end="END")
    after = oe.conditional_frequencies(tidy, **TIDY, max_order=1).filter(pl.col("context") == ["Release A"])
    assert round(after.filter(state="Return ER")["frequency"].item(), 2) == 0.41
