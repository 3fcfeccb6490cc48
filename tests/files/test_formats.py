import json
import stat
import uuid
from datetime import UTC, datetime

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

import orderest_sql as oe
from tests.files.helpers import HEADER, ROWS, read, save

NAMES = HEADER.split(",")
FRAME = pl.DataFrame(ROWS, NAMES, orient="row")
RECORDS = [json.dumps(dict(zip(NAMES, map(str, row), strict=True))) for row in ROWS]


def json_lines(path, records):
    return save(path, "".join(json.dumps(record) + "\n" for record in records))


def workbook(path, **sheets):
    with xlsxwriter.Workbook(path, {"default_date_format": "d/m/yy"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 1, row)
    return path


@pytest.mark.parametrize(
    "text",
    [
        "\n".join(RECORDS),
        "\ufeff" + "\r\n  \r\n".join(RECORDS),
        "[\n" + ",\n".join(RECORDS) + "\n]",
        "\n".join(RECORDS).replace('"page"', '"Page "'),
    ],
)
def test_json_as_people_save_it(tmp_path, text):
    assert read(save(tmp_path / "a.jsonl", text)).rows() == ROWS


def test_json_ids_keep_their_type_until_types_mix(tmp_path):
    def users(*values):
        records = [{"user_id": value, "ts": 1, "page": "a"} for value in values]
        return read(json_lines(tmp_path / "a.jsonl", records))["user_id"].to_list()

    assert users(2**60 + 1, None) == [2**60 + 1, None]
    assert users("7", "8") == ["7", "8"]
    assert users(*[7] * 1000, "007", 10**25)[-3:] == ["7", "007", str(10**25)]


def test_a_json_field_may_come_late_or_in_one_file_only(tmp_path):
    early = [{"user_id": 1, "ts": 1, "more": {}}] * 500
    first = json_lines(tmp_path / "1.jsonl", early)
    second = json_lines(tmp_path / "2.jsonl", [*early, {"user_id": 1, "ts": 2, "more": {"page": "a"}}])
    assert read([first, second], "more.page")["more.page"].to_list() == [None] * 1000 + ["a"]
    with pytest.raises(oe.OrderestError, match=r"1\.jsonl: Unknown column 'more.page'.*'user_id', 'ts'"):
        read(first, "more.page")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"user_id": "8", "ts', r"a\.jsonl: line 5 is not valid JSON"),
        ('{"page": [{"a": 1}]}', "'page' holds objects"),
    ],
)
def test_bad_json(tmp_path, line, message):
    with pytest.raises(oe.OrderestError, match=message):
        read(save(tmp_path / "a.jsonl", "\n".join([*RECORDS, RECORDS[0], line, ""])))


@pytest.mark.parametrize("writer", ["ndjson", "parquet"])
def test_dotted_names_reach_into_records_and_parameters(tmp_path, writer):
    def parameter(key, text=None, number=None):
        return {"key": key, "value": {"string_value": text, "int_value": number}}

    records = [
        {"p": {"$a/b.c": "u", "time": 5}, "params": [parameter("id", number=7), parameter("url", "/x")]},
        {"p": {"$a/b.c": "v", "time": 6}, "params": [parameter("url", "/y")]},
    ]
    getattr(pl.DataFrame(records), f"write_{writer}")(path := tmp_path / f"a.{writer}")
    events = read(path, "params.url", ["p.$a/b.c", "params.id"], "p.time")
    assert events.cast({"params.id": int}).rows() == [("u", 7, 5, "/x"), ("v", None, 6, "/y")]
    with pytest.raises(oe.OrderestError, match=r"Did you mean 'params\.url'"):
        read(path, "params.uri", None, "p.time")


def test_excel_with_a_title_empty_rows_and_other_sheets(tmp_path):
    rows = [["Clicks"], [], [" User ID", "TS", "Page"], ROWS[0], [], (7, *ROWS[1][1:]), ROWS[2]]
    assert read(workbook(tmp_path / "a.xlsx", blank=[], notes=[["Read me"]], clicks=rows)).rows() == ROWS


def test_excel_sheets_that_both_fit_need_a_choice(tmp_path):
    path = workbook(tmp_path / "a.xlsx", may=[NAMES, ROWS[0]], june=[NAMES, ROWS[1]])
    assert read(path, table="june")["page"].to_list() == ["cart"]
    with pytest.raises(oe.OrderestError, match=r"'may', 'june'.*--table"):
        read(path)
    with pytest.raises(oe.OrderestError, match="Unknown sheet 'july'"):
        read(path, table="july")


def test_an_excel_error_cell_is_named(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(2, 2, NAMES)
        sheet.write_row(3, 2, ["u", 1])
        sheet.write_formula(3, 4, "=NA()", None, "#N/A")
    with pytest.raises(oe.OrderestError, match=r"a\.xlsx: column 'page' .* row 4"):
        read(path)


def test_a_database_is_only_read(tmp_path):
    path, user = tmp_path / "a.duckdb", uuid.UUID(int=7)
    with duckdb.connect(path) as connection:
        connection.execute(
            f"""
            CREATE SCHEMA raw;
            CREATE TABLE raw."my ""clicks" AS SELECT '{user}'::UUID AS User_Id, range AS ts,
                {{'a"b': 'x'::ENUM('x')}} AS page, INTERVAL 1 DAY AS stay FROM range(300000)
            """
        )
    before = path.read_bytes()
    path.chmod(stat.S_IREAD)
    with duckdb.connect(path, read_only=True):
        events = read(path, 'page.a"b')
    assert events.row(0) == (str(user), 0, "x")
    assert events["ts"].equals(pl.int_range(300_000, eager=True))
    assert read(path, "ts", table='RAW.my "clicks').height == 300_000
    assert path.read_bytes() == before
    with pytest.raises(oe.OrderestError, match=r"Unknown table 'x; DROP TABLE y'.*clicks"):
        read(path, table="x; DROP TABLE y")


def test_stored_counts_come_from_parquet_or_a_database(tmp_path):
    counts = oe.block_counts(oe.simulate(n_groups=2), "page", by="user_id", order_by="ts", max_order=2)
    counts.write_parquet(tmp_path / "counts.parquet")
    with duckdb.connect(tmp_path / "a.duckdb") as connection:
        connection.execute("CREATE TABLE counts AS FROM counts; CREATE TABLE other (x INT)")

    def estimate(source):
        return oe.estimate_from_counts(source, by="user_id", max_order=2, methods="bic").rows()

    assert estimate(tmp_path / "counts.parquet") == estimate(counts)
    assert estimate(oe.Files(tmp_path / "a.duckdb", table="counts")) == estimate(counts)
    with pytest.raises(oe.OrderestError, match=r"2 tables.*--table.*'counts', 'other'"):
        estimate(tmp_path / "a.duckdb")
    with pytest.raises(oe.OrderestError, match="Use Parquet or DuckDB"):
        estimate(save(tmp_path / "counts.csv", "k\n"))


def test_text_times_in_parquet(tmp_path):
    FRAME.cast({"ts": str}).write_parquet(tmp_path / "a.parquet")
    assert read(tmp_path / "a.parquet").rows() == ROWS


@pytest.mark.parametrize("extension", ["parquet", "xlsx", "duckdb", "csv.gz", "jsonl"])
def test_a_file_that_is_not_what_its_name_says(tmp_path, extension):
    with pytest.raises(oe.OrderestError, match=rf"a\.{extension}"):
        read(save(tmp_path / f"a.{extension}", "<html>Sign in to download</html>\n"))


def test_damage_inside_parquet_names_the_file(tmp_path):
    clicks = oe.simulate(n_groups=5)
    clicks.write_parquet(tmp_path / "1.parquet")
    data = (tmp_path / "1.parquet").read_bytes()
    (tmp_path / "2.parquet").write_bytes(data[:4] + b"\xff" * 2000 + data[2004:])
    with pytest.raises(oe.OrderestError, match=r"Cannot read .*2\.parquet"):
        read(tmp_path)


@pytest.mark.parametrize("n_files", [1, 2])
def test_a_zone_that_polars_does_not_know_is_read_quietly(tmp_path, capfd, n_files):
    times = pa.array([0], pa.timestamp("us", "+05:30"))
    for number in range(n_files):
        pq.write_table(pa.table({"ts": times, "page": ["a"]}), tmp_path / f"{number}.parquet")
    assert read(tmp_path, by=None)["ts"].to_list() == [datetime(1970, 1, 1, tzinfo=UTC)] * n_files
    assert capfd.readouterr().err == ""


def test_an_enum_keeps_its_declared_order(tmp_path):
    with duckdb.connect(path := tmp_path / "a.duckdb") as connection:
        connection.execute("CREATE TABLE t (year INT, month ENUM('Jan', 'Feb'), page TEXT)")
        connection.execute("INSERT INTO t VALUES (1, 'Feb', 'b'), (1, 'Jan', 'a')")
    assert read(path, by=None, order_by=["year", "month"]).sort("month")["page"].to_list() == ["a", "b"]
