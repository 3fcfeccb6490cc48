from datetime import date, datetime, time
from decimal import Decimal

import polars as pl
import pytest

from orderest_sql import ROW_ORDER, OrderestError
from tests.files.helpers import read, save

TYPED = pl.DataFrame(
    {
        "page": ["a", "b", "c"],
        "bot": [True, False, None],
        "score": pl.Series([1.0, 0.1, float("nan")], dtype=pl.Float32),
        "id": [2**60, 2**60 + 1, 7],
        "price": [Decimal("1.50"), Decimal("2.00"), None],
        "day": [date(2025, 1, 2), date(2025, 1, 3), None],
        "clock": [time(9), time(10), None],
        "at": pl.Series([datetime(2025, 1, 2, 9), None, None]).dt.replace_time_zone("Europe/Paris"),
        "kind": ["View", "1.0", "1"],
    }
)


def pages(path, *where):
    return "".join(read(path, by=None, order_by=ROW_ORDER, where=where)["page"])


@pytest.fixture
def typed(tmp_path):
    TYPED.write_parquet(path := tmp_path / "a.parquet")
    return path


def test_several_conditions(tmp_path):
    path = save(tmp_path / "a.csv", "page,ts,kind,n\na,1,view,1\nb,2,tap,-1\nc,soon,ping,1\nd,4,,1\n")
    assert pages(path, "kind=view", "kind=tap") == "ab"
    assert pages(path, "kind!=ping", "n != -1") == "ad"
    assert pages(path, "kind=") == "d"
    assert read(path, by=None, where="kind!=ping")["ts"].to_list() == [1, 2, 4]


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("bot!=True", "bc"),
        ("bot=0", "b"),
        ("bot!=", "ab"),
        ("score=1", "a"),
        ("score=0.1", "b"),
        ("score=", "c"),
        ("score!=NaN", "ab"),
        (f"id={2**60 + 1}", "b"),
        ("id=7.0", "c"),
        ("price=1.5", "a"),
        ("day=2025-01-03", "b"),
        ("clock=09:00", "a"),
        ("at=2025-01-02 09:00", "a"),
        ("at=2025-01-02T08:00Z", "a"),
        ("kind=1", "c"),
    ],
)
def test_a_value_is_read_as_the_columns_type(typed, condition, expected):
    assert pages(typed, condition) == expected


def test_text_files_spell_truths_and_whole_numbers_in_several_ways(tmp_path):
    save(tmp_path / "1.csv", "page,bot,n\na,TRUE,1\nb,FALSE,2\n")
    save(tmp_path / "2.csv", "page,bot,n\nc,True,1.0\nd,False,01\n")
    save(tmp_path / "3.jsonl", '{"page": "e", "bot": true, "n": 1}')
    assert pages(tmp_path, "bot=true") == pages(tmp_path, "n=1") == "ace"


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("kind!=view", "Did you mean 'View'"),
        ("kind='View'", "Did you mean 'View'"),
        ("bot!=Ture", "its type, Boolean"),
        ("day=02/01/2025", "'2025-01-02'.*its type, Date"),
        ("id>=7", "Write column=value"),
    ],
)
def test_a_slip_is_refused(typed, condition, message):
    with pytest.raises(OrderestError, match=message):
        pages(typed, condition)


@pytest.mark.parametrize(("where", "expected"), [(["kind!=tap"], "abc"), (["page=a", "page=tap"], "a")])
def test_a_value_that_no_row_has_is_pointed_out(typed, where, expected):
    with pytest.warns(UserWarning, match="No row has .*=tap'.* has values such as"):
        assert pages(typed, *where) == expected


def test_one_of_several_letter_cases_is_enough(typed):
    assert pages(typed, "kind=view", "kind=View") == "a"
