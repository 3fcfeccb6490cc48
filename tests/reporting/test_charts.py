import subprocess
import sys

import duckdb
import polars as pl
import pytest
import vl_convert

import orderest_sql as oe

CHARTS = {oe.plot_scores: oe.order_scores, oe.plot_mix: oe.order_mix, oe.plot_histories: oe.key_histories}
KINDS = {
    "lazy": pl.DataFrame.lazy,
    "arrow": pl.DataFrame.to_arrow,
    "pandas": pl.DataFrame.to_pandas,
    "relation": lambda frame: duckdb.connect().from_arrow(frame.to_arrow()),
}


def result(plot, events, by="user_id"):
    return CHARTS[plot](events, "page", by=by, order_by="ts")


def shown(chart):
    spec = chart.to_dict()
    return (
        spec["data"].get("values", []) if "datasets" not in spec else spec["datasets"][spec["data"]["name"]]
    )


def drawn(chart):
    return vl_convert.vegalite_to_svg(chart.to_dict())


@pytest.fixture(scope="module")
def ragged(clicks):
    """Users 0 to 8 with ever more events, from one, and a user without an id."""
    kept = pl.int_range(pl.len()).over("user_id") <= pl.col("user_id") ** 3
    return clicks.filter(pl.col("user_id") < 10, kept).with_columns(pl.col("user_id").replace(9, None))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("plot", CHARTS)
def test_every_kind_of_result_gives_the_same_chart(plot, kind, ragged):
    events = ragged.with_columns(pl.col("user_id").cast(pl.String)).rename({"user_id": 'a."b" `*'})
    for rows in (events, events.clear()):
        expected = plot(result(plot, rows, 'a."b" `*')).to_dict()
        assert plot(result(plot, KINDS[kind](rows), 'a."b" `*')).to_dict() == expected


def test_scores_show_the_largest_groups_and_say_so(ragged):
    scores = result(oe.plot_scores, ragged)
    rows = shown(chart := oe.plot_scores(scores))
    assert [row["group"] for row in rows[::6]] == [f"user_id {user}" for user in ["(missing)", 8, 7, 6, 5, 4]]
    assert [row["posterior"] for row in rows[6:12]] == scores.filter(user_id=8)["posterior"].to_list()
    assert "The 6 groups with the most events, of 10." in drawn(chart)


def test_scores_without_groups_or_with_null_orders(ragged):
    scores = oe.order_scores(["a", "b", "a"])
    assert [row["heldout_bits"] for row in shown(oe.plot_scores(scores))] == scores["heldout_bits"].to_list()
    assert "Held-out bits" in drawn(oe.plot_scores(scores))
    assert drawn(oe.plot_scores(scores)).count(">5 or more<") == 1  # the bits are of order 5 itself


def test_keys_may_be_named_like_the_charts_own_columns(ragged):
    events = ragged.with_columns(group="user_id", k=pl.lit("x"), rank=1)
    for plot in (oe.plot_scores, oe.plot_histories):
        assert "group 8, k_by x, rank 1" in drawn(plot(result(plot, events, ["group", "k", "rank"])))


def test_a_null_share_is_no_bar_and_says_cannot_tell():
    mix = pl.DataFrame({"k": [0, 1], "share": [0.25, None], "share_low": [0.1, 0], "share_high": [0.3, 0.9]})
    assert [row["text"] for row in shown(oe.plot_mix(mix))] == [["25%", "10% to 30%"], ["cannot", "tell"]]
    assert drawn(oe.plot_mix(mix)).count('aria-roledescription="bar"') == 1
    stacked = pl.concat(mix.select(pl.lit(site).alias("site"), pl.all()) for site in "ab")
    assert drawn(oe.plot_mix(stacked)).count('aria-roledescription="bar"') == 2
    with pytest.raises(oe.OrderestError, match="several rows"):
        oe.plot_mix(stacked.drop("site"))


def test_histories_show_the_best_of_all_groups(clicks):
    histories = result(oe.plot_histories, clicks)
    rows = shown(chart := oe.plot_histories(histories))
    best = histories.sort("bits_saved", descending=True).row(0, named=True)
    assert [row["bits_saved"] for row in rows] == sorted(histories["bits_saved"], reverse=True)[:15]
    assert rows[0]["history"] == (
        f"1. {' → '.join(best['context'])}, then {best['state']} (user_id {best['user_id']})"
    )
    assert rows[0]["share"] == pytest.approx(best["frequency"] * (1 - best["end_share"]))
    assert f"The 15 that save the most bits, of {histories.height}." in drawn(chart)


@pytest.mark.parametrize("plot", CHARTS)
def test_an_empty_table_says_so(plot, ragged):
    assert "The table has no rows." in drawn(plot(result(plot, ragged).clear()))


@pytest.mark.parametrize("plot", [oe.plot_scores, oe.plot_histories])
def test_a_million_groups_make_a_small_chart(plot, clicks):
    one = result(plot, clicks.filter(user_id=0), by=None).head(2)
    chart = plot(pl.select(user=pl.int_range(10**6)).join(one, how="cross"))
    assert len(chart.to_json()) < 20_000
    assert ",000,000." in drawn(chart)


def test_the_wrong_table_names_the_fix(ragged):
    with pytest.raises(oe.OrderestError, match=r"no 'share'.*Pass it to plot_scores"):
        oe.plot_mix(result(oe.plot_scores, ragged))
    with pytest.raises(oe.OrderestError, match="Call order_scores first"):
        oe.plot_scores(ragged)
    with pytest.raises(oe.OrderestError, match="which is a table; got list"):
        oe.plot_histories([1, 2])


def test_users_text_stays_text_in_a_saved_chart(show, nasty):
    states = pl.Series("page", nasty * 50)
    events = pl.concat(
        states.to_frame().with_row_index("ts").with_columns(pl.lit(user).alias(nasty[0])) for user in nasty
    )
    for plot in (oe.plot_scores, oe.plot_histories):
        page = show(
            plot(result(plot, events, nasty[0])).to_html(inline=True, embed_options={"renderer": "svg"})
        )
        page.wait_for_selector("svg.marks")
        assert page.evaluate("window.hit") is None
        assert "</script" in page.locator("svg.marks").text_content().replace("\u2060", "")


def test_altair_is_loaded_late_and_its_absence_names_the_extra():
    script = (
        "import sys, orderest_sql as oe; assert not {'altair', 'jinja2'} & set(sys.modules);"
        "sys.modules['altair'] = None; oe.plot_mix(None)"
    )
    assert (
        'pip install ".[plot]"'
        in subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr
    )
