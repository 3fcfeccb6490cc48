"""The oracle itself, on cases small enough to work by hand."""

import math
from datetime import datetime, timedelta
from math import log
from zoneinfo import ZoneInfo

import pytest
from pytest import approx  # noqa: PT013

from orderest_sql.layout import ROW_ORDER
from tests import naive


def table(states, times=None, **columns):
    """One row per letter. A dot is a missing state."""
    columns |= {"x": [None if x == "." else x for x in states], "t": times or range(len(states))}
    return [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]


def runs(rows, order_by="t", **layout):
    """The runs as words, with the second half in capitals."""
    (group,) = naive.groups(rows, "x", order_by=order_by, **layout)
    return ["".join(x.upper() if second else x for x, second in run) for run in group.runs]


def column(name, states, **options):
    return [row[name] for row in naive.scores(table(states), "x", order_by="t", **options)]


@pytest.mark.parametrize(
    ("rows", "layout", "expected"),
    [
        (table("a"), {}, ["A"]),
        (table("cab", [3, 1, 2]), {}, ["aBC"]),
        (table("ab.cd"), {}, ["ab", "CD"]),
        (table("abzzcd", [1, 2, None, math.nan, 3, 4]), {}, ["abCD"]),
        (table("abcd", [1, 2, 2, 3]), {}, ["a", "b", "c", "D"]),
        (table("ab.cd", [1, 2, 2, 3, 4]), {}, ["a", "b", "CD"]),
        (table("abcd", [1, 2, 2, 3]), {"order_by": ["t", ROW_ORDER]}, ["abCD"]),
        (table("abcd", [0, 5, 11, 12]), {"gap": 5}, ["ab", "CD"]),
        (table("abcd", [2, 3, 1, 4], s=[1, 1, 2, 2]), {"session": "s"}, ["cd", "AB"]),
        (table("abcd", [1, 2, 1, 2], s=[2, 2, 1, 1]), {"session": "s"}, ["cd", "AB"]),
        (table(".abcd", [0, 3, 4, 1, 2], s=[1, 1, 1, 2, 2]), {"session": "s"}, ["cd", "AB"]),
        (table("azb", s=[1, None, 1]), {"session": "s"}, ["aB"]),
    ],
)
def test_runs_and_halves(rows, layout, expected):
    assert runs(rows, **layout) == expected


def test_a_gap_is_elapsed_time():
    noons = [datetime(2025, 10, day, 12, tzinfo=ZoneInfo("Europe/Berlin")) for day in (24, 25, 26)]
    assert runs(table("abc", noons), gap=timedelta(days=1)) == ["aB", "C"]


def test_groups_and_their_tallies():
    rows = table("ab.ba.", [1, 1, 2, None, 1, 1], n_tied=[2.0, 2.0, 2.0, 2.0, None, math.nan])
    result = naive.estimate(rows, "x", by="n_tied", order_by="t")
    assert str([row.pop("n_tied_by") for row in result]) == "[2.0, nan, None]"
    assert result == [
        {"n_events": 2, "n_states": 2, "n_tied": 2, "n_skipped": 2, "bic_order": 0, "chi_order": 0},
        {"n_events": 0, "n_states": 0, "n_tied": 0, "n_skipped": 1, "bic_order": None, "chi_order": None},
        {"n_events": 1, "n_states": 1, "n_tied": 0, "n_skipped": 0, "bic_order": 0, "chi_order": 0},
    ]


def test_block_counts():
    # The halves are "ab" and "aab", and the block "ba" lies across them.
    counts = naive.block_counts(table("abaab"), "x", order_by="t", max_order=1, halves=True)
    assert [tuple(row.values()) for row in counts] == [
        (0, [], "a", 3, 1, 2),
        (0, [], "b", 2, 1, 1),
        (1, ["a"], "a", 1, 0, 1),
        (1, ["a"], "b", 2, 1, 1),
        (1, ["b"], "a", 1, 0, 0),
    ]


def test_conditional_frequencies():
    result = naive.conditional_frequencies(table("abaab"), "x", order_by="t", max_order=1)
    assert [row["context_count"] for row in result] == [5, 5, 3, 3, 1]
    assert [row["frequency"] for row in result] == [3 / 5, 2 / 5, 1 / 3, 2 / 3, 1]


def test_likelihood_scores_are_built_in_steps():
    # Sample 1 of "ababa" is "baba": four fair tosses at order 0, and certain at order 1.
    first, second = naive.scores(table("ababa"), "x", order_by="t", max_order=1)
    likelihood = 3 * log(3 / 5) + 2 * log(2 / 5)
    assert (first["n_scored"], second["n_scored"]) == (5, 4)
    assert (first["n_parameters"], second["n_parameters"]) == (1, 2)
    assert (first["lr"], first["p_value"]) == (None, None)
    assert second["log_likelihood"] == approx(likelihood + 4 * log(2))
    assert second["bic"] == approx(-2 * likelihood + log(5) - 8 * log(2) + log(4))
    assert second["aic"] == approx(-2 * likelihood - 8 * log(2) + 4)
    assert (second["lr"], second["p_value"]) == (approx(8 * log(2)), None)
    # 3! 2! / 6! = 1/60. On sample 1, order 1 has (2! / 3!)² = 1/9, and order 0 has 2! 2! / 5! = 1/30.
    assert (first["log_evidence"], second["log_evidence"]) == approx((log(1 / 60), log(1 / 18)))
    assert (first["dirichlet_posterior"], second["dirichlet_posterior"]) == approx((3 / 13, 10 / 13))


def test_the_p_value_is_scaled_by_the_ratios_mean_over_all_tables():
    def ratio(n):  # of the table with n on its diagonal and totals of 10
        return 4 * sum(count * log(count / 5) for count in (n, 10 - n) if count)

    mean = sum(math.comb(10, n) ** 2 * ratio(n) for n in range(11)) / math.comb(20, 10)
    counts = {"aa": 8, "ab": 2, "ba": 2, "bb": 8}
    assert naive.corrected_p_value(counts, ratio(8)) == approx(math.erfc(math.sqrt(ratio(8) / mean / 2)))


def test_likelihood_options():
    assert column("bic", "ababa", max_order=1, common_sample=True) == approx([10 * log(2), 2 * log(4)])
    assert column("n_parameters", "ababa", max_order=1, parameters="observed") == [1, 0]
    assert column("dirichlet_posterior", "ababa", max_order=1, prior=[10, 3]) == approx([0.5, 0.5])
    assert column("log_evidence", "ab", max_order=1, alpha=0.5)[0] == approx(log(1 / 2 * 1 / 4))


def test_an_empty_sample_has_no_scores():
    assert column("n_scored", "ab", max_order=2) == [2, 1, 0]
    assert column("bic", "ab", max_order=2)[2] is None
    assert column("bic", "ab", max_order=2, common_sample=True) == [None] * 3


def test_equal_scores_go_to_the_lower_order():
    (row,) = naive.estimate(table("aaaaaa"), "x", order_by="t", methods=["bic", "aic", "dirichlet"])
    assert (row["bic_order"], row["aic_order"], row["dirichlet_order"]) == (0, 0, 0)


def test_chi_on_a_cycle():
    # Each half is "aab" 30 times. C(b) = 1/3, C(b | a) = 1/2 and C(b | aa) = 1.
    cycle = "aab" * 60
    assert column("delta", cycle, max_order=3) == approx([2 / 3, 1 / 2, 0, 0])
    assert column("threshold", cycle, max_order=1) == approx([179**-0.19] * 2)
    assert naive.estimate(table(cycle), "x", order_by="t", max_order=1)[0]["chi_order"] == 2


def test_chi_leaves_out_landing_pages():
    # Without the event that starts each run, b is certain whether or not a is known.
    assert column("delta", "ab." * 40, max_order=1) == [0, 0]


@pytest.mark.parametrize(("second_half", "frequent"), [("aab", False), ("aaa", True)])
def test_frequent_allows_for_rounding(second_half, frequent):
    # n = 32, so a block must occur more than 32 ** 0.2 = 2 times.
    (group,) = naive.groups(table("a" * 16 + second_half + "b" * 14), "x", order_by="t")
    assert (("a",) in naive.frequent_blocks(group, 0, gamma=0.8)) == frequent
