import polars as pl
import pytest

from orderest_sql import Files, OrderestError
from tests.files.helpers import CLEAN, ROWS, read, save


def test_what_is_surely_no_data_is_left_out(tmp_path):
    save(tmp_path / "a.csv", CLEAN)
    for name in ["README.txt", "notes.md", "_SUCCESS", ".a.csv.crc", "~$a.xlsx", "_temporary/0/b.csv"]:
        save(tmp_path / name, "no data")
    (tmp_path / "DONE").touch()
    assert read(tmp_path).rows() == read(tmp_path / "*").rows() == ROWS


@pytest.mark.parametrize(
    ("name", "message"),
    [
        *((name, "Cannot tell the format") for name in ["b.csv.bz2", "b.zip", "b.orc", "day/000_part_00"]),
        ("_b.csv", "set aside by its underscore"),
        ("_old/b.tsv", "set aside by its underscore"),
        ("a.csv.gz", "may hold the same rows"),
        ("a.parquet", "may hold the same rows"),
    ],
)
def test_no_file_of_a_folder_is_passed_over_or_read_twice(tmp_path, name, message):
    save(tmp_path / "a.csv", CLEAN)
    save(tmp_path / name, CLEAN)
    with pytest.raises(OrderestError, match=message):
        read(tmp_path)
    assert read(tmp_path / "[!_]*.csv").rows() == ROWS


def test_linked_folders_are_followed_once(tmp_path):
    save(tmp_path / "all" / "a.csv", CLEAN)
    save(tmp_path / "elsewhere" / "b.csv", CLEAN)
    (tmp_path / "all" / "linked").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "all" / "loop").symlink_to(tmp_path / "all")
    assert [path.name for path in Files(tmp_path / "all").find()] == ["a.csv", "b.csv"]


@pytest.mark.parametrize(
    ("log", "message"),
    [
        ("_delta_log/00000000000000000000.json", "Delta table.*pl.scan_delta"),
        ("metadata/v1.metadata.json", "Iceberg table.*pl.scan_iceberg"),
        (".hoodie/hoodie.properties", "Hudi table"),
    ],
)
def test_a_table_with_a_log_is_refused_however_it_is_reached(tmp_path, log, message):
    table = tmp_path / "lake" / "clicks"
    save(table / log, "{}")
    parts = [save(table / "data" / f"{number}.parquet", "") for number in range(2)]
    for paths in [table, table.parent, table / "data", table / "**" / "*.parquet", parts]:
        with pytest.raises(OrderestError, match=message):
            Files(paths).find()
    assert Files(parts[0]).find() == parts[:1]


@pytest.mark.parametrize("writer", ["parquet", "csv", "ndjson", "excel"])
def test_the_keys_of_partitioned_folders_are_columns(tmp_path, writer):
    for user, day in [("7", 2), ("7", 10), ("a%2Fb", 2), ("__HIVE_DEFAULT_PARTITION__", 2)]:
        folder = tmp_path / f"user_id={user}" / f"_day=2025-01-{day:02}" / "page=unused"
        folder.mkdir(parents=True)
        write = getattr(pl.DataFrame({"page": [f"p{day}"]}), f"write_{writer}")
        write(folder / f"0.{writer.replace('excel', 'xlsx')}")
    events = read(tmp_path, order_by="_day").with_columns(pl.col("_day").dt.day())
    assert events.rows() == [("7", 2, "p2"), ("7", 10, "p10"), (None, 2, "p2"), ("a/b", 2, "p2")]
    assert read(tmp_path, by=None, order_by="_day", where="user_id=7")["page"].to_list() == ["p2", "p10"]
    with pytest.raises(OrderestError, match="Did you mean 'user_id'"):
        read(tmp_path, by="user", order_by="_day")
