import re
import uuid
from html import unescape

import duckdb
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import orderest_sql as oe
from orderest_sql.pipeline import partitions, streams
from orderest_sql.reporting import findings, survey
from tests import messy

USERS = {"state": "page", "by": "user_id", "order_by": "ts", "session": None, "gap": None}


def page(events, **options):
    return oe.report(events, **USERS | {"title": "clicks", "max_order": 3} | options).html


def found(events, **options):
    with survey.surveyed(events, **USERS | options) as read:
        return findings.find_for_page(read, 3)


def test_every_kind_of_events_gives_the_same_page(clicks, tmp_path):
    events = clicks.filter(pl.col("user_id") < 4)
    events.write_csv(tmp_path / "clicks.csv")
    kinds = (
        events.lazy(),
        events.to_arrow(),
        events.to_pandas(),
        duckdb.connect().from_arrow(events.to_arrow()),
    )
    for kind in (*kinds, tmp_path / "clicks.csv", events.sample(fraction=1, shuffle=True, seed=0)):
        assert page(kind, gap="100s") == page(events, gap="100s")


def test_a_sequence_and_lists_get_a_page(clicks):
    paths = clicks.head(6000).group_by("user_id", maintain_order=True).agg("page")
    assert oe.report(paths["page"][0].to_list()).summary.startswith("Use 2 steps")
    steps = clicks.head(6000).with_columns(step=pl.int_range(6000) % 1500)
    expected = oe.report(steps, "page", session="user_id", order_by="step").summary
    assert oe.report(paths, "page").summary == oe.report(paths["page"].to_list()).summary == expected


def test_a_databases_uuids_are_shown_as_text(clicks):
    ids = "SELECT md5(user_id::TEXT)::UUID AS user_id, ts, page FROM events"
    relation = duckdb.connect().from_arrow(clicks.head(3000).to_arrow()).query("events", ids)
    assert str(uuid.UUID("c4ca4238a0b923820dcc509a6f75849b")) in page(relation)


@pytest.mark.parametrize("rows_in_memory", [7, 10**6])
@pytest.mark.parametrize("seed", range(12))
def test_one_reading_answers_as_the_functions_do(seed, rows_in_memory, monkeypatch):
    case = messy.case(seed)
    layout = dict.fromkeys(["by", "order_by", "session", "gap"]) | case.layout
    with monkeypatch.context() as patch, survey.surveyed(case.frame, case.state, **layout) as read:
        patch.setattr(partitions, "ROWS_IN_MEMORY", rows_in_memory)
        patch.setattr(partitions, "FAN_OUT", 3)
        each, pooled = read.run(oe.estimate_order), read.pooled.run(oe.key_histories)
    assert_frame_equal(each, oe.estimate_order(case.frame, case.state, **layout))
    together = layout | {"by": None, "session": [*read.named.by, *read.named.session]}
    assert_frame_equal(pooled, oe.key_histories(case.frame, case.state, **together))


def test_the_page_reads_the_events_once(clicks, monkeypatch):
    readings, partition = [], streams.partitions
    monkeypatch.setattr(streams, "partitions", lambda *a, **k: readings.append(1) or partition(*a, **k))
    page(clicks.group_by("user_id").head(50).lazy())
    assert len(readings) == 1


@pytest.mark.parametrize("order", [0, 1, 2, 3])
def test_the_forecasts_are_those_of_recommend_order(order):
    events = (
        oe.simulate(order, 3, n_groups=4, n_events=1000).head(3005).with_columns(visit=pl.col("ts").dt.hour())
    )
    pooled, lists = found(events, session="visit")
    options = {"order_by": "ts", "max_order": 3}
    expected = oe.recommend_order(events, "page", session=["user_id", "visit"], **options).rows()
    expected += oe.recommend_order(events, "page", by="user_id", session="visit", **options).rows()
    *forecasts, too_short = pooled.forecast, *(row[-1] for row in lists["listed"])
    assert too_short is expected.pop()[-1] is None
    for mine, row in zip(forecasts, expected, strict=True):
        bits, accuracy = ([values[mine.order], values[1]] for values in (mine.bits, mine.accuracy))
        assert (mine.order, mine.gain, *bits, *accuracy) == pytest.approx(row[-6:])


def test_groups_with_habits_of_their_own_are_told_apart_from_alike_ones(clicks):
    own, lists = found(clicks)
    assert own.groups.own_gain > 0.1
    assert lists["own_histories"]
    one = oe.simulate(2, n_groups=1, n_events=20_000).with_columns(user_id=pl.int_range(20_000) // 500)
    assert found(one)[0].groups.own_gain is None
    row = pl.int_range(6000)
    many_pages = pl.select(user_id=row // 30, ts=row, page=row.hash() % 1000)
    assert found(many_pages)[0].groups.own_gain is None


@pytest.mark.parametrize("n_groups", [3, 400])
def test_a_large_table_is_sampled_and_the_page_says_so(n_groups, monkeypatch):
    visit = pl.int_range(48_000) // 30
    events = oe.simulate(2, n_groups=1, n_events=48_000).with_columns(visit=visit, user_id=visit % n_groups)
    whole, _ = found(events, session="visit")
    monkeypatch.setattr(findings, "_POOLED_EVENTS", 24_000)
    monkeypatch.setattr(findings, "_GROUPED_EVENTS", 15_000)
    sampled, lists = found(events, session="visit")
    assert (whole.n_sampled, sampled.n_events, sampled.groups.n_groups) == (None, 48_000, n_groups)
    assert (sampled.n_sampled, lists["n_grouped"]) == pytest.approx((48_000 / 5, 15_000), rel=0.05)
    assert sampled.forecast.bits == pytest.approx(whole.forecast.bits, rel=0.05)
    assert page(events, session="visit").count("are from a sample of") == 2


@pytest.mark.parametrize("longest", [9, 40])
def test_the_mix_is_that_of_order_mix(longest):
    site = oe.simulate(order=1, n_groups=1, n_events=8000).with_columns(user_id=pl.int_range(8000) // 40)
    events = site.filter(pl.int_range(8000) % 40 <= pl.col("user_id") % longest)
    assert found(events)[1]["mix"] == oe.order_mix(events, **USERS, max_order=3).rows(named=True)


def test_the_page_is_the_same_on_one_thread(clicks, monkeypatch):
    events = clicks.group_by("user_id").head(200)
    side_by_side = page(events)
    monkeypatch.setattr(survey, "_MOST_MEANWHILE", 0)
    assert page(events) == side_by_side


def test_each_fault_of_the_rows_gets_its_fix_in_pythons_terms(clicks):
    events = clicks.filter(pl.col("user_id") < 3).with_columns(pl.col("user_id").replace(2, None))
    events = pl.concat([events, events.head(450)])
    events[-1, "ts"] = None
    text = unescape(page(events).partition("<body>")[2])
    assert "Skipped 1 row (<1%): 1 with no 'ts'" in text
    assert "898 events (18%) are tied" in text
    assert "drop_duplicates=True" in text
    assert "1,500 events (30%) with no 'user_id' form 1 group" in text
    assert not re.search("--[a-z]", text)
    in_database = unescape(page(duckdb.connect().from_arrow(events.to_arrow())))
    assert "they have no 'page' or 'ts'" in in_database
    assert "Drop any duplicated rows" in in_database


@pytest.mark.parametrize("by", [None, "user_id", ["k", "group", "^s.*$", "status"]])
def test_degenerate_tables_get_a_page_that_claims_nothing(clicks, by):
    events = clicks.group_by("user_id", maintain_order=True).head(60).head(180)
    events = events.with_columns(pl.col("user_id").alias(name) for name in ["k", "group", "^s.*$", "status"])
    headlines = [
        (events.clear(), "There are no events"),
        (events.with_columns(page=pl.lit(None, pl.String)), "There are no events"),
        (events.head(1), "no two events in a row"),
        (events.with_columns(page=pl.lit("home")), "only one state occurs"),
        (events.with_columns(ts=1), "needs mending first: 100%"),
    ]
    for rows, headline in headlines:
        html = page(rows, by=by)
        assert headline in html[html.index("<h1>") : html.index("</h1>")]
        assert not any(word in html for word in ("nan", "None"))


def test_a_page_where_every_group_lacks_part_of_its_id(clicks):
    html = page(clicks.head(3000).with_columns(site=None), by=["user_id", "site"])
    assert "3,000 events (100%) with no" in html
    assert "1, (missing)" in html


def test_an_id_that_is_nan_is_said_to_be_left_out(clicks):
    events = clicks.head(6000).with_columns(pl.col("user_id").cast(float).replace({0: float("nan"), 1: None}))
    assert found(events)[0].answer.n_events == 3000
    assert "3,000 events (50%) with no 'user_id' form 2 groups" in unescape(page(events))


def test_a_wrong_call_gets_the_usual_error(clicks):
    with pytest.raises(oe.OrderestError, match="Did you mean 'user_id'"):
        page(clicks, by="userid")
