from datetime import UTC, datetime, time, timedelta

import polars as pl
import pytest

import orderest_sql as oe
from tests.files.helpers import read, save

MOMENT = datetime(2025, 12, 31, 14, 5)
IN_UTC = MOMENT.replace(tzinfo=UTC)


def log(path, values):
    return save(path, "ts;page\n" + "".join(f"{value};a\n" for value in values))


@pytest.fixture
def times(tmp_path):
    return lambda *values, **options: read(log(tmp_path / "log.csv", values), by=None, **options)["ts"]


@pytest.mark.parametrize(
    ("spellings", "expected"),
    [
        (["2025-12-31T14:05", "2025-12-31 14:05:00", "2025/12/31 14:05:00.000", "20251231T140500"], MOMENT),
        (["2025-12-31T14:05Z", "2025-12-31 14:05:00 UTC", "2025-12-31T16:05:00.0+02:00"], IN_UTC),
        (["2025-12-31 09:05:00-05", "2025-12-31 19:35 +0530", "20251231T1405Z"], IN_UTC),
        (["31.12.2025 14:05", "31.12.2025, 14:05:00"], MOMENT),
        (["12/31/2025 2:05 PM", "12/31/2025 02:05:00pm", "12/31/2025, 2:05\u202fPM"], MOMENT),
        (["12/31/25 14:05"], MOMENT),
        (["31 Dec 2025 14:05", "31-DEC-25 14:05", "December 31, 2025 2:05 PM"], MOMENT),
        (["2025-12-31 14:05:00,25", "2025-12-31 14:05:00.25"], MOMENT + timedelta(seconds=0.25)),
        (["2025-12-31", "2025-12-31 00:00", "2025-12-31 12:00 AM"], datetime(2025, 12, 31)),
        (["14:05", "2:05:00 PM"], time(14, 5)),
    ],
)
def test_spellings_of_one_moment(times, spellings, expected):
    assert times(*spellings, "").to_list() == [expected] * len(spellings) + [None]


def test_nanoseconds_are_kept(times):
    assert times("2025-12-31T14:05:00.000000001Z", "2025-12-31T14:05:00.0000001Z").cast(int).diff()[1] == 99


def test_one_late_date_settles_the_order_for_all_files(tmp_path):
    first = log(tmp_path / "1.csv", ["01/02/2025 10:00"])
    second = log(tmp_path / "2.csv", ["01/03/2025 10:00"] * 30_000 + ["01/13/2025 10:00"])
    assert read([first, second], by=None)["ts"][0] == datetime(2025, 1, 2, 10)


@pytest.mark.parametrize("value", ["01/02/2025 10:00", "1.2.2025", "31.12.25 14:05"])
def test_dates_that_read_two_ways_are_refused(times, value):
    with pytest.raises(oe.OrderestError, match=f"log.csv: column 'ts' .*{value}.*--time-format"):
        times(value)


@pytest.mark.parametrize(
    ("value", "time_format", "expected"),
    [
        ("01/02/2025 10:00", "%d/%m/%Y %H:%M", datetime(2025, 2, 1, 10)),
        ("01/02/2025 10:00", "%m/%d/%Y", datetime(2025, 1, 2, 10)),
        ("31.12.25 2:05:00 PM", "%d.%m.%y", MOMENT),
        ("20251231140500", "%Y%m%d%H%M%S", MOMENT),
        ("31/Dec/2025:15:05:00 +0100", "%d/%b/%Y:%H:%M:%S %z", IN_UTC),
        ("2025-12-31 14:05:00.5", "%Y-%m-%d %H:%M:%S.%f", MOMENT + timedelta(seconds=0.5)),
        ("46022.5868055556", "excel", MOMENT),
    ],
)
def test_time_format(times, value, time_format, expected):
    assert times(value, time_format=time_format).to_list() == [expected]


@pytest.mark.parametrize(
    ("good", "bad", "time_format"),
    [
        ("2025-12-31 14:05", "yesterday", None),
        ("2025-12-31 14:05", "2025-02-30 14:05", None),
        ("2025-12-31 14:05", "2025-12-31 14:05Z", None),
        ("2025-12-31 14:05", "2025-12-31 14:05 CET", None),
        ("2025-12-31 14:05", "9999-12-31 00:00", None),
        ("2025-12-31 14:05", "14:05", None),
        ("2025-12-31 14:05", "1767189900", None),
        ("31/12/2025", "2025-12-01", None),
        ("31/12/2025", "12/31/2025", None),
        ("31/12/2025", "30/12/25", None),
        ("31/12/2025 14:05", "30/12/2025", "%d/%m/%Y %H:%M"),
        ("1767189900", "NA", None),
        ("1767189900", "inf", None),
        ("1767189900", "1767189901000", None),
        ("12.5", "12,5", None),
        ("999", "1.000", None),
    ],
)
def test_a_bad_value_is_named(times, good, bad, time_format):
    with pytest.raises(oe.OrderestError) as error:
        times(*[good] * 2000, bad, time_format=time_format)
    assert f"log.csv: column 'ts' has the value '{bad}'" in str(error.value)
    assert "\n" not in str(error.value)


@pytest.mark.parametrize("time_format", ["DD/MM/YYYY", "%b %d %H:%M", "%Q"])
def test_a_format_that_cannot_place_a_time(times, time_format):
    with pytest.raises(oe.OrderestError):
        times("Dec 31 14:05", time_format=time_format)


def test_later_keys_are_times_numbers_or_labels(tmp_path):
    text = "day,clock,step,id,page\n2025-01-02,9:05,09,x1,a\n2025-01-02,10:05,10,22,b\n"
    events = read(save(tmp_path / "a.csv", text), by=None, order_by=["day", "clock", "step", "id"])
    assert events.select("clock", "step", "id").rows() == [(time(9, 5), 9, "x1"), (time(10, 5), 10, "22")]


def steps(files, gap):
    counts = oe.block_counts(files, "page", order_by="ts", gap=gap, max_order=1)
    return counts.filter(k=1)["count"].sum()


@pytest.mark.parametrize("per_second", [1, 1.0, 10**3, 10**6, 10**9])
@pytest.mark.parametrize("extension", ["csv", "parquet"])
def test_a_duration_fits_epoch_numbers(tmp_path, per_second, extension):
    start, pause = 1767189900 * per_second, 1800 * per_second
    frame = pl.DataFrame({"ts": [start, start + pause, start + 2 * pause + 1], "page": "a"})
    getattr(frame, f"write_{extension}")(path := tmp_path / f"log.{extension}")
    assert (steps(path, "29m"), steps(path, "30m"), steps(path, "31m")) == (0, 1, 2)


@pytest.mark.parametrize("values", [[0, 1000], [0, 1767189900000], [20251331140500, 20251331140501]])
def test_other_numbers_need_their_unit(tmp_path, values):
    path = log(tmp_path / "log.csv", values)
    with pytest.raises(oe.OrderestError, match=f"{values[0]} to {values[1]}.*--time-format"):
        steps(path, "30m")


def test_a_named_epoch_unit(tmp_path):
    path = log(tmp_path / "log.csv", [0, 1000, 3000])
    assert steps(oe.Files(path, time_format="epoch_ms"), "1s") == 1


def test_mixed_offsets_in_a_real_log(data_dir):
    path = data_dir / "receipt.csv"
    written = pl.read_csv(path)["time:timestamp"]
    parsed = read(path, "concept:name", None, "time:timestamp")["time:timestamp"]
    assert parsed.to_list() == [datetime.fromisoformat(value) for value in written]


@pytest.mark.parametrize("dtype", [pl.String, pl.Int64, pl.Float64])
@pytest.mark.parametrize(
    ("time_format", "gap"),
    [("%Y%m%d%H", "2d"), ("%y%m%d%H%M", "2d"), ("%Y%m%d", 1), ("%d%m%Y", None), ("%m%d%Y%H%M", None)],
)
def test_digits_that_spell_a_date_are_not_numbers(tmp_path, dtype, time_format, gap):
    days = [datetime(2025, 12, 30), datetime(2025, 12, 31), datetime(2026, 1, 1), datetime(2026, 1, 5)]
    digits = pl.Series([day.strftime(time_format) for day in days]).cast(dtype)
    pl.DataFrame({"ts": digits, "page": "a"}).write_csv(path := tmp_path / "log.csv")
    with pytest.raises(oe.OrderestError, match=f"spells a date.*--time-format .*'{time_format}'"):
        steps(path, gap)
    assert read(path, by=None, time_format=time_format)["ts"].to_list() == days


def test_digits_stay_numbers_if_one_is_no_date_or_their_unit_is_named(tmp_path):
    path = log(tmp_path / "log.csv", [2025010100, 2025010102])
    assert steps(path, None) == steps(oe.Files(path, time_format="epoch_s"), "2s") == 1
    assert steps(log(path, [2025010100] * 2000 + [2025010190, 2025010191]), "1s") == 1
