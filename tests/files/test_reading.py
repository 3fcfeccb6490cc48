import tempfile
from datetime import UTC

import polars as pl
import pytest

import orderest_sql as oe
from orderest_sql.files import open_events
from orderest_sql.layout import Layout
from tests.files.helpers import CLEAN, HEADER, LINES, ROWS, read, save

LAYOUT = Layout("page", ("user_id",), ("ts",))
FRAME = pl.DataFrame(ROWS, HEADER.split(","), orient="row")


@pytest.mark.parametrize("writer", ["csv", "ndjson", "parquet", "excel"])
def test_every_format_gives_the_frames_estimate(tmp_path, writer):
    clicks = oe.simulate([0, 1, 2], n_groups=12, n_events=100).sample(fraction=1, shuffle=True, seed=0)
    path = tmp_path / f"clicks.{writer.replace('excel', 'xlsx')}"
    getattr(clicks, f"write_{writer}")(path)
    call = {"by": "user_id", "order_by": "ts", "gap": "110s"}
    assert oe.estimate_order(path, "page", **call).equals(oe.estimate_order(clicks, "page", **call))


@pytest.mark.parametrize("writer", ["csv", "ndjson", "parquet"])
@pytest.mark.parametrize("name", ["*", "^a.*$", 'it\'s "x"; --', "field_0"])
def test_column_names_are_never_code(tmp_path, writer, name):
    getattr(pl.DataFrame({"ab": "x", "ts": 1, name: "y"}), f"write_{writer}")(
        path := tmp_path / f"a.{writer}"
    )
    assert read(path, name, "ab").rows(named=True) == [{"ab": "x", "ts": 1, name: "y"}]


def test_globs_and_folders_read_each_file_once_in_counting_order(tmp_path):
    for number, line in zip([1, 2, 10], LINES, strict=True):
        save(tmp_path / "days" / f"part-{number}.csv", f"{HEADER}\n{line}\n")
    save(tmp_path / "days" / "_log" / "0.json", "{}")
    assert read(tmp_path / "days").rows() == ROWS
    assert read([tmp_path / "days" / "part-1.csv", tmp_path / "**" / "*.csv"]).rows() == ROWS


def test_files_of_different_kinds_stack(tmp_path):
    save(tmp_path / "1.csv", f"page,ts,user_id\ncart,{ROWS[1][1]},7\n")
    save(tmp_path / "2.csv", HEADER)
    FRAME.cast({"page": pl.Categorical}).write_parquet(tmp_path / "3.parquet")
    assert read(tmp_path).rows() == [ROWS[1], *ROWS]


@pytest.mark.parametrize(
    "ts", [pl.col("ts").dt.epoch("s"), pl.col("ts").dt.replace_time_zone(UTC.tzname(None))]
)
def test_times_that_mean_different_things_do_not_stack(tmp_path, ts):
    FRAME.write_parquet(tmp_path / "1.parquet")
    FRAME.with_columns(ts).write_parquet(tmp_path / "2.parquet")
    with pytest.raises(oe.OrderestError, match=r"'ts' is .*1\.parquet and .*2\.parquet"):
        read(tmp_path)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("b.csv", {}, "No data file matches"),
        ("*.parquet", {}, "No data file matches"),
        ("a.orc", {}, r"Cannot tell the format.*\.parquet"),
        ("a.csv", {"table": "clicks"}, "Drop --table"),
        ("a.csv", {"where": "page"}, "Write column=value"),
        ("a.csv", {"where": "kind=view"}, "Unknown column 'kind'"),
        ("a.csv", {"drop_duplicates": True, "order_by": oe.ROW_ORDER}, "Order by a column"),
    ],
)
def test_wrong_calls(tmp_path, name, options, message):
    save(tmp_path / "a.csv", CLEAN)
    save(tmp_path / "a.orc", CLEAN)
    with pytest.raises(oe.OrderestError, match=message):
        read(tmp_path / name, **options)


def test_drop_duplicates_keeps_the_stored_order(tmp_path):
    path = save(tmp_path / "a.csv", "page,ts,loaded\nb,1,x\na,1,x\nb,1,y\nb,2,y\n")
    assert read(path, by=None, drop_duplicates=True).rows() == [(1, "b"), (1, "a"), (2, "b")]


@pytest.mark.parametrize("ending", [None, oe.OrderestError, KeyboardInterrupt])
def test_temporary_files_are_removed(tmp_path, monkeypatch, ending):
    (folder := tmp_path / "temp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    try:
        with open_events(oe.Files(save(tmp_path / "a.csv", CLEAN)), LAYOUT):
            assert list(folder.rglob("*.parquet"))
            if ending:
                raise ending
    except (oe.OrderestError, KeyboardInterrupt):
        assert ending
    assert not list(folder.iterdir())


@pytest.mark.parametrize("n_files", [1, 3])
def test_parquet_is_scanned_in_place(tmp_path, n_files):
    paths = [tmp_path / f"{number}.parquet" for number in range(n_files)]
    for path in paths:
        FRAME.write_parquet(path)
    with open_events(oe.Files(tmp_path), LAYOUT) as (events, *_):
        assert events.explain() == pl.scan_parquet(paths).select(LAYOUT.columns).explain()


def stacked_ids(tmp_path, *columns):
    for number, ids in enumerate(columns):
        pl.DataFrame({"user_id": ids, "ts": 1, "page": "a"}).write_parquet(tmp_path / f"{number}.parquet")
    return read(tmp_path)["user_id"].to_list()


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ([7, 2**53 - 1], [7.0, None], [7, 2**53 - 1, 7, None]),
        ([2**24 + 1], pl.Series([7], dtype=pl.Float32), [2**24 + 1, 7]),
        ([-1, 2**62 + 1], pl.Series([2**63 + 1], dtype=pl.UInt64), [-1, 2**62 + 1, 2**63 + 1]),
        ([7], ["7", "007", "x"], ["7", "7", "007", "x"]),
        ([7], ["008"], ["7", "008"]),
    ],
)
def test_ids_of_different_types_stay_themselves(tmp_path, first, second, expected):
    assert stacked_ids(tmp_path, first, second) == expected


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ([2**60, 2**60 + 1], [7.0]),
        ([7], [2.0**60]),
        ([7], pl.Series([2**24], dtype=pl.Float32)),
        ([7], ["007"]),
        ([7], ["7.0", None]),
        ([15 * 10**17 + 1], ["1.5e+18"]),
    ],
)
def test_ids_that_would_merge_or_split_are_refused(tmp_path, first, second):
    with pytest.raises(oe.OrderestError, match=r"'user_id' .*parquet and .*Export the files alike"):
        stacked_ids(tmp_path, first, second)


@pytest.mark.parametrize("ids", [["7.0"], ["007", "008"]])
def test_text_files_that_spell_the_same_ids_differently_are_refused(tmp_path, ids):
    for number, users in enumerate([[7, 8], ids]):
        pl.DataFrame({"user_id": users, "ts": 1, "page": "a"}).write_csv(tmp_path / f"{number}.csv")
    with pytest.raises(oe.OrderestError, match=f"'{ids[0]}' in .* and 7 in"):
        read(tmp_path)


@pytest.mark.parametrize("writer", ["csv", "excel"])
@pytest.mark.parametrize("text", ["NA", "NULL", "NaN", "\\N", "None"])
def test_a_state_that_may_be_missing_needs_the_null_option(tmp_path, writer, text):
    frame = pl.DataFrame({"user_id": text, "ts": ["1", "2", "3"], "page": ["7", text, "8"]})
    getattr(frame, f"write_{writer}")(path := tmp_path / f"a.{writer.replace('excel', 'xlsx')}")
    with pytest.raises(oe.OrderestError, match=r"'page' has .*--null"):
        read(path)
    assert read(path, null=text).rows() == [(text, 1, 7), (text, 2, None), (text, 3, 8)]
    assert read(path, null="")["page"].to_list() == ["7", text, "8"]


def test_null_also_serves_times_and_typed_files(tmp_path):
    path = save(tmp_path / "a.csv", "ts,page\nNA,a\n2,?\n")
    assert read(path, by=None, null=["NA", "?"]).rows() == [(None, "a"), (2, None)]
    pl.DataFrame({"ts": 1, "page": [-99, 3]}).write_parquet(path := tmp_path / "a.parquet")
    assert read(path, by=None, null="-99")["page"].to_list() == [None, 3]
    path = save(tmp_path / "a.jsonl", '{"ts": 1, "page": NaN}\n{"ts": 2, "page": "NA"}\n')
    assert read(path, by=None)["page"].to_list() == [None, "NA"]


@pytest.mark.parametrize("kind", ["csv", "parquet", "ndjson", "excel"])
def test_surprise_hands_back_every_column(tmp_path, kind):
    first = pl.DataFrame({"note": ["x", "y", "z"], "page": [*"aab"], "ts": [1, 1, 2], "n": [7, 8, 9]})
    for day, table in enumerate([first, first.drop("n").with_columns(pl.col("ts") + 5)]):
        (folder := tmp_path / f"day={day}").mkdir()
        getattr(table, f"write_{kind}")(folder / f"a.{'xlsx' if kind == 'excel' else kind}")
    files = oe.Files(tmp_path, drop_duplicates=True)
    scored = oe.surprise(files, "page", order_by="ts", model=oe.fit([*"abab"]))
    assert scored.columns == ["note", "page", "ts", "n", "day", "bits"]
    assert scored.drop("page", "bits").rows() == [
        ("x", 1, 7, 0),
        ("z", 2, 9, 0),
        ("x", 6, None, 1),
        ("z", 7, None, 1),
    ]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "Title\n,page,x,x,Note\n0,a,1,2,k\n"),
        ("a.jsonl", '{"page": "a", "items": [{"id": 1}], "Note": "k"}'),
        ("a.xes", '<log><event><string key="page" value="a"/><string key="Note" value="k"/></event></log>'),
    ],
)
def test_other_columns_never_stop_surprise(tmp_path, name, text):
    scored = oe.surprise(save(tmp_path / name, text), "page", order_by=oe.ROW_ORDER, model=oe.fit([*"ab"]))
    assert scored.drop("bits").rows(named=True) == [{"page": "a", "Note": "k"}]


def test_files_need_not_spell_the_other_columns_alike(tmp_path):
    paths = [save(tmp_path / f"{n}.csv", f"page,price\na,{price}\n") for n, price in enumerate(["7", "7.0"])]
    scored = oe.surprise(paths, "page", order_by=oe.ROW_ORDER, model=oe.fit([*"ab"]))
    assert scored["price"].to_list() == ["7", "7.0"]
