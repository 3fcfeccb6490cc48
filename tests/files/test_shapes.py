"""Paths, ranges of columns, lines and XES give what the same events give as a long table."""

import gzip
from datetime import date

import duckdb
import polars as pl
import pytest

import orderest_sql as oe
from tests.files.helpers import save

SESSIONS = [["home", "café", "home"], ["cart"], ["home", None, "cart", "cart"]]
WIDE = pl.DataFrame(
    [[number, *session, *[None] * (4 - len(session))] for number, session in enumerate(SESSIONS)],
    ["id", "T 1", "T2", "T10", "T3"],
    orient="row",
)


def assert_sessions(files, state=None, expected=SESSIONS, **described):
    assert oe.prepare(files, state, **described).equals(oe.prepare(expected))


@pytest.mark.parametrize(
    ("name", "text", "options", "state"),
    [
        (
            "a.csv",
            "id,path\n1,home > café > home\n2,cart\n3,\n4,home >  > cart > cart >\n",
            {"split": " > "},
            "path",
        ),
        (
            "a.csv",
            'path\n"home, café,home"\ncart\n"home,NA,cart,cart"\n',
            {"split": ",", "null": "NA"},
            "Path",
        ),
        (
            "a.txt",
            "\ufeffhome  cafe\u0301 home \r\n\r\ncart\r\nhome ? cart cart",
            {"split": " ", "null": "?"},
            None,
        ),
        ("a.tsv", "home\tcafé\thome\t\ncart\nhome\t\tcart\tcart", {"split": "\t"}, None),
        ("a.csv", "home,café,home,\ncart,,,\nhome,,cart,cart\n", {"split": ","}, None),
        (
            "a.jsonl",
            '{"p":["home","caf\\u00e9","home"]}\n{"p":"cart"}\n{"p":["home",NaN,"cart","cart"]}',
            {},
            "p",
        ),
        ("a.jsonl", '{"p":"home|café|home"}\n{"p":"cart"}\n{"p":"home||cart|cart"}', {"split": "|"}, "p"),
        ("a.csv", "Title\n" + WIDE.write_csv(null_value="NA"), {"null": "NA"}, "t_1..T3"),
    ],
)
def test_text(name, text, options, state, tmp_path):
    assert_sessions(oe.Files(save(tmp_path / name, text), **options), state)


@pytest.mark.parametrize("extension", ["parquet", "xlsx", "duckdb"])
def test_a_range_follows_the_files_order(extension, tmp_path):
    path = tmp_path / f"wide.{extension}"
    if extension == "duckdb":
        with duckdb.connect(path) as con:
            con.from_arrow(WIDE.to_arrow()).create("wide")
    else:
        WIDE.write_excel(path) if extension == "xlsx" else WIDE.write_parquet(path)
    assert_sessions(path, "T 1..T3")
    by_first = oe.estimate_order(path, "T 1..T3", by="T 1")
    assert by_first.select("T 1", "n_events").rows() == [("cart", 1), ("home", 6)]


def test_numbers_stay_as_written_and_files_do_not_share_sessions(tmp_path):
    save(tmp_path / "day=1/a.txt", "1 2 10\n")
    save(tmp_path / "day=2/a.txt", "2 1\n")
    assert_sessions(oe.Files(tmp_path, split=" "), expected=[[1, 2, 10], [2, 1]])
    assert oe.estimate_order(oe.Files(tmp_path, split=" "), by="day")["n_events"].to_list() == [3, 2]
    save(tmp_path / "day=3/a.txt", "01 1\n")
    assert_sessions(oe.Files(tmp_path, split=" "), expected=[["1", "2", "10"], ["2", "1"], ["01", "1"]])


def test_a_range_of_numbers_and_text_and_a_column_with_dots(tmp_path):
    path = save(tmp_path / "a.csv", "X..1,X..2,a..b\n1,x,5\n2,3,6\n")
    assert_sessions(path, "X..1..X..2", [["1", "x"], ["2", "3"]])
    assert_sessions(path, "a..b", [5, 6], order_by=oe.ROW_ORDER)


def test_a_range_of_typed_columns(tmp_path):
    columns = {"a": ["x", "y"], "b": [float("nan")] * 2, "c": ["z", None], "day": [date(2025, 1, 1)] * 2}
    pl.DataFrame(columns).write_parquet(path := tmp_path / "a.parquet")
    assert_sessions(path, "a..c", [["x", None, "z"], ["y"]])
    with pytest.raises(oe.OrderestError, match="'day' is Date, so it is no step"):
        oe.prepare(path, "a..day")


def test_the_options_of_prepare(tmp_path):
    clicks = oe.simulate(n_groups=6, n_events=200).with_columns(n=pl.col("user_id") % 3)
    clicks.write_csv(path := tmp_path / "clicks.csv")
    described = {"by": "user_id", "order_by": "ts", "gap": "1m"}
    options = {"merge_repeats": True, "top_states": 3, "end": "END", "weight": "n"}
    for chosen in (options, options | {"weight": None}):
        tidy = oe.prepare(clicks, "page", **described, **chosen)
        assert tidy["session"].n_unique() > 12
        expected = oe.block_counts(
            tidy, "state", by="user_id", session="session", order_by="step", halves=True
        )
        assert oe.block_counts(oe.Files(path, **chosen), "page", **described, halves=True).equals(expected)


XES = """<?xml version="1.0" encoding="ISO-8859-1"?>
<log xmlns="http://www.xes-standard.org/">
  <global scope="event"><string key="concept:name" value="__INVALID__"/></global>
  <string key="concept:name" value="The log"/>
  <trace>
    <string key="concept:name" value="007"/>
    <event>
      <string key="concept:name" value="café &amp; tea"><string key="concept:name" value="nested"/></string>
      <date key="time:timestamp" value="2025-03-30T01:30:00.000+01:00"/>
    </event>
    <event>
      <date key="time:timestamp" value="2025-03-30T02:15:00+02:00"/>
      <string key="concept:name" value="NA"/><int key="cost" value="3"/>
    </event>
  </trace>
  <trace/>
  <trace>
    <event/><event><string key="concept:name" value="pay"/></event><string key="concept:name" value="7"/>
  </trace>
</log>"""


@pytest.mark.parametrize("batch", [1, 100])
@pytest.mark.parametrize("name", ["log.xes", "log.xes.gz"])
def test_xes(name, batch, tmp_path, monkeypatch):
    monkeypatch.setattr("orderest_sql.files.readers.xes._EVENTS_IN_BATCH", batch)
    data = XES.encode("latin-1")
    (path := tmp_path / name).write_bytes(gzip.compress(data) if name.endswith("gz") else data)
    rows = oe.prepare(path, "concept:name", by=["case:concept:name", "cost"], order_by=oe.ROW_ORDER)
    assert rows.drop("session", "step").rows() == [
        *[("007", 3, "NA"), ("007", None, "café & tea"), ("7", None, None), ("7", None, "pay")]
    ]
    by_time = oe.prepare(path, "concept:name", order_by="time:timestamp").drop_nulls("step")
    assert by_time["state"].to_list() == ["NA", "café & tea"]


@pytest.mark.parametrize(
    ("name", "text", "options", "state", "message"),
    [
        ("a.csv", "path\na>b\n", {"split": ";"}, "path", "no row has ';'.*'a>b'"),
        ("a.csv", "path\na>b\n", {"split": ""}, "path", "needs the text between"),
        ("a.csv", "path\na>NA\n", {"split": ">"}, "path", "--null NA"),
        ("a.csv", "path\na>b\nb>a>a\n", {}, "path", "whole paths.*--split '>'"),
        ("a.csv", "path,n\n" + "a>b,1\n" * 20, {"split": ">"}, None, "start with a header"),
        ("a.csv", "a,b\nx,y\n", {}, "b..a", "come before"),
        ("a.csv", "a,b\nx,y\n", {}, "a..c", "Unknown column 'c'"),
        ("a.csv", "a,b\nx,y\n", {"split": ">"}, "a..b", "only text can be split"),
        ("a.csv", "a,b\nx,y\n", {"where": "a..b=x"}, "a..b", "one plain value"),
        ("a.txt", "a b\n", {"split": " ", "weight": "n"}, None, "no column 'n'"),
        ("a.jsonl", '{"a":"x","b":"y"}', {}, "a..b", "fields have no order"),
        ("a.jsonl", '{"a":[["x"]]}', {}, "a", "lists of lists"),
        ("a.jsonl", '{"a":"x y"}', {"split": " "}, None, "Name the one to split"),
        ("a.xes", XES[:400], {}, "concept:name", "Cannot read .* as XES: .*line"),
        ("a.xes", XES, {}, "activity", "Unknown column.*'case:concept:name'"),
    ],
)
def test_what_cannot_be_read(name, text, options, state, message, tmp_path):
    with pytest.raises(oe.OrderestError, match=message):
        oe.estimate_order(oe.Files(save(tmp_path / name, text), **options), state)
