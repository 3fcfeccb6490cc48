import polars as pl
import pytest

import orderest_sql as oe
from orderest_sql.cli.commands import app

CLICKS = "clicks.csv --state page --session user_id --order-by ts"


@pytest.fixture
def paths(tmp_path):
    clicks = oe.simulate(n_groups=100, n_events=6)
    table = clicks.group_by("user_id", maintain_order=True).agg(path=pl.col("page").str.join(">"), n=2)
    table.write_csv(tmp_path / "paths.csv")
    return table


def test_every_command_over_events_prepares_them(orderest):
    helps = [orderest(f"{command.name} --help").out for command in app.registered_commands]
    over_events = [text for text in helps if "--order-by COLUMN" in text]
    assert len(over_events) > 6
    for option in ("--split", "--merge-repeats", "--top-states", "--end", "--weight"):
        assert all(option in text for text in over_events)


def test_weighted_paths(orderest, paths):
    line = "paths.csv --state path --split > --weight n --end END"
    expected = oe.prepare(paths.with_columns(pl.col("path").str.split(">")), "path", weight="n", end="END")
    assert orderest(f"prepare {line}").table.equals(expected)
    assert "Read 1,400 events from paths.csv, pooled" in orderest(f"estimate {line}", terminal=True).words
    page = orderest(f"report {line}").out
    assert all(text in page for text in ("1,400", "closed with END", "counts as often as"))


def test_events_are_prepared_once(orderest):
    events = pl.DataFrame({"user_id": [1, 2, 2, 2], "ts": [1, 1, 2, 3], "page": [None, None, "a", "a"]})
    events.write_csv("clicks.csv")
    expected = [(0, None, None), (0, 0, "a"), (1, None, None)]
    described = {"session": "user_id", "order_by": "ts"}
    assert oe.prepare(events, "page", **described, merge_repeats=True).rows() == expected
    assert oe.prepare(oe.Files("clicks.csv", merge_repeats=True), "page", **described).rows() == expected
    assert orderest(f"prepare {CLICKS} --merge-repeats").table.rows() == expected


@pytest.mark.parametrize("order", ["", "--row-order"])
def test_paths_are_told_to_split(orderest, paths, order):
    assert "pass --split '>'" in orderest(f"estimate paths.csv --state path {order}").err


def test_distinct_states_are_told_to_merge(orderest, clicks):
    assert not orderest(f"counts {CLICKS}").err
    clicks.with_columns(page=pl.format("/{}?ref={}", "page", pl.row_index())).write_csv("clicks.csv")
    assert "Nearly every state in 'page' is distinct" in orderest(f"estimate {CLICKS}").err
    assert "Nearly every" not in orderest(f"estimate {CLICKS} --top-states 50").err


@pytest.mark.parametrize("name", ["Home > Shoes > {}", "Home > {} > Reviews", "add {} to cart", "2025-01-{}"])
def test_breadcrumbs_and_names_are_no_paths(orderest, clicks, name):
    clicks.with_columns(page=pl.format(name, pl.row_index() % 30)).write_csv("clicks.csv")
    assert "--split" not in orderest(f"estimate {CLICKS}").err


def test_remarks_name_the_users_own_columns(orderest, clicks):
    clicks.with_columns(pl.col("ts").dt.truncate("5m")).write_csv("clicks.csv")
    assert "share their 'ts'" in orderest(f"estimate {CLICKS} --merge-repeats").err


def test_a_missing_or_repeated_state_leads_to_the_shapes(orderest, paths):
    assert "pass --split" in orderest("estimate paths.csv").err
    assert "FIRST..LAST" in orderest("estimate paths.csv --state a --state b").err


def test_a_model_of_paths(orderest, paths):
    line = "paths.csv --state path --split >"
    assert orderest(f"fit {line} --end END --weight n -o model.parquet").status == 0
    said = orderest(f"predict {line} --model model.parquet").table
    assert orderest(f"predict {line} --end END --weight n --model model.parquet").table.equals(said)
    files = oe.Files("paths.csv", split=">", end="END", weight="n")
    assert oe.predict_next(files, "path", model="model.parquet").equals(said)
    scored = orderest(f"surprise {line} --model model.parquet").table
    assert scored.columns == ["user_id", "path", "n", "session", "step", "bits"]
