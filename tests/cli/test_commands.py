import json
from pathlib import Path

import duckdb
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import orderest_sql as oe
from orderest_sql.files import reading

CLICKS = "clicks.csv --state page --by user_id --order-by ts"
COMMANDS = [
    "estimate",
    "recommend",
    "tests",
    "scores",
    "counts",
    "histories",
    "mix",
    "report",
    "simulate",
    "sql",
]


@pytest.mark.parametrize(
    ("line", "function", "options"),
    [
        ("estimate --gap 100s", oe.estimate_order, {"gap": "100s"}),
        (
            "estimate --method aic --method chi --gamma 0.5 --beta 0.1 --session page",
            oe.estimate_order,
            {"methods": ["aic", "chi"], "gamma": 0.5, "beta": 0.1, "session": "page"},
        ),
        (
            "scores --max-order 1 --common-sample --parameters observed --alpha 2 --prior 1 --prior 3",
            oe.order_scores,
            {"max_order": 1, "common_sample": True, "parameters": "observed", "alpha": 2, "prior": [1, 3]},
        ),
        ("counts --halves --max-order 2", oe.block_counts, {"halves": True, "max_order": 2}),
        ("counts --frequencies --max-order 1", oe.conditional_frequencies, {"max_order": 1}),
        ("histories --top 2 --min-order 2", oe.key_histories, {"top": 2, "min_order": 2}),
        ("recommend --tolerance 0.5", oe.recommend_order, {"tolerance": 0.5}),
        ("tests --max-order 2", oe.order_tests, {"max_order": 2}),
        ("mix --max-order 3 --min-events 601", oe.order_mix, {"max_order": 3, "min_events": 601}),
    ],
)
def test_each_command_gives_its_functions_result(orderest, clicks, line, function, options):
    expected = function(clicks, "page", by="user_id", order_by="ts", **options)
    outcome = orderest(f"{line} {CLICKS} --output out.parquet")
    assert outcome == (0, "", f"Wrote {expected.height:,} rows to out.parquet.\n")
    assert_frame_equal(pl.read_parquet("out.parquet"), expected)
    shown = orderest(f"{line} {CLICKS}", terminal=True)
    assert shown.words.startswith("Read 12,000 events from clicks.csv, in 20 groups.")


@pytest.fixture
def readings(monkeypatch):
    """For each time that files are parsed, the sizes of the batches that are then taken from them."""
    found, parse = [], reading._parse

    def watched(*arguments):
        found.append(sizes := [])
        return parse(*arguments).map_batches(lambda batch: sizes.append(batch.height) or batch)

    monkeypatch.setattr(reading, "_parse", watched)
    return found


@pytest.mark.parametrize(
    "line", ["counts", "counts --frequencies", "prepare", "predict --model m.pq", "surprise --model m.pq"]
)
def test_one_pass_over_the_rows_serves_the_result_and_the_remarks(orderest, clicks, readings, line):
    oe.fit(clicks, "page", session="user_id", order_by="ts").write_parquet("m.pq")
    clicks[0, "page"], clicks[1, "user_id"], clicks[2, "page"] = None, None, "Page_1"
    pl.concat([clicks, clicks.tail(600)]).write_csv("clicks.csv")
    shown = orderest(f"{line} {CLICKS}", terminal=True).words
    assert readings == [[12_600]]
    assert shown.startswith("Read 12,599 events from clicks.csv, in 21 groups.")
    for remark in ("Skipped 1 row", "1,200 events (10%) are tied", "no 'user_id' form 1 group", "'Page_1'"):
        assert remark in shown


@pytest.mark.parametrize("line", ["estimate", "estimate --borrow", "counts", "prepare", "mix", "report"])
def test_files_are_parsed_once_however_they_are_tidied(orderest, clicks, readings, line):
    clicks.filter(pl.col("user_id") < 3).with_columns(n=2).write_csv("clicks.csv")
    assert orderest(f"{line} {CLICKS} --weight n --merge-repeats").status == 0
    assert len(readings) == 1


def test_a_pipe_gets_csv_and_nothing_else(orderest):
    Path("a.csv").write_text("step,page\n1,=a\n2,b\n9,=a\n9,c\n")
    outcome = orderest("counts a.csv --state page --order-by step --row-order --gap 5 --max-order 1")
    steps = [(json.loads(context), state) for context, state in outcome.table.filter(k=1)[:, 1:3].rows()]
    assert (steps, outcome.err) == ([(["=a"], "b"), (["=a"], "c")], "")


def test_simulate(orderest):
    line = "simulate --order 0 --order 1 --n-states 3 --n-groups 4 --n-events 5 --seed 6"
    expected = oe.simulate([0, 1], 3, 4, 5, 6)
    assert orderest(line).out == expected.write_csv()
    assert orderest(f"{line} -o a.parquet").status == 0
    assert pl.read_parquet("a.parquet").equals(expected)


def test_sql_runs_without_the_package(orderest, clicks):
    with duckdb.connect() as connection:
        connection.execute(orderest("sql").out + "; CREATE TABLE c AS FROM 'clicks.csv'")
        counts = connection.sql(
            "FROM markov_block_counts('c', 'page', order_by := ['ts'], by := ['user_id'])"
        )
        assert counts.pl().filter(k=1)["count"].sum() == 20 * 599


def test_report(orderest, clicks):
    assert orderest(f"report {CLICKS}", terminal=True).status == 0
    page = Path("report.html").read_text(encoding="utf-8")
    assert "<html" in page
    assert "clicks.csv" in page
    assert "report.html exists" in orderest(f"report {CLICKS}", terminal=True).err
    assert orderest(f"report {CLICKS} --max-order 2 -o report.html").status == 0
    assert Path("report.html").read_text(encoding="utf-8") != page


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_help_has_an_example(orderest, command):
    outcome = orderest(f"{command} --help")
    assert outcome.status == 0
    assert f"Example: orderest {command}" in outcome.words


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("estimate clicks.csv --state page", "--row-order"),
        ("estimate clicks.csv --state page --row-order --gap 5m", "--order-by"),
        ("estimate clicks.csv --state url --row-order", "'user_id', 'ts', 'page'"),
        ("estimate nothing.csv --state page --row-order", "nothing.csv"),
        ("estimate clicks.csv --state page --order-by page", "has the value 'page_"),
        (f"estimate {CLICKS} --gap 30", "30m"),
        (f"estimate {CLICKS} --gap 1mo", "Months"),
        (f"estimate {CLICKS} --method bci", "'bic'"),
        (f"estimate {CLICKS} --max-order 33", "1 to 32"),
        (f"estimate {CLICKS} -o ./clicks.csv", "also an input"),
        (f"report {CLICKS} -o report.pdf", ".html"),
        (f"counts {CLICKS} --halves --frequencies", "one of them"),
        ("mix clicks.csv --state page --row-order", "--by"),
        ("simulate --n-states 1", "at least 2|from 2"),
    ],
)
def test_bad_input_is_one_message_and_status_2(orderest, clicks, line, message):
    status, out, err = orderest(line)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert any(words in err for words in message.split("|"))


def test_a_usage_error_has_status_2(orderest):
    outcome = orderest("estimate a.csv --state page --orderby ts")
    assert outcome.status == 2
    assert "--order-by" in outcome.err


def test_a_failed_run_leaves_the_output(orderest, clicks):
    Path("out.csv").write_text("old")
    with open("clicks.csv", "a") as file:
        file.write("1,never,home\n")
    assert orderest(f"estimate {CLICKS} -o out.csv").status == 2
    assert Path("out.csv").read_text() == "old"
