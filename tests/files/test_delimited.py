import gzip

import polars as pl
import pyarrow as pa
import pytest

from orderest_sql import ROW_ORDER, OrderestError
from tests.files.helpers import CLEAN, HEADER, LINES, ROWS, read, save

BODY = "\n".join([*LINES, ""])
SAVED = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "byte-order mark": "\ufeff" + CLEAN,
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "no last line end": CLEAN.strip(),
    "header in capitals": f"{HEADER.upper()}\n{BODY}",
    "header in padded words": f" User ID , TS ,Page \n{BODY}",
    "spaces after separators": CLEAN.replace(",", ", "),
    "all quoted": "\n".join('"' + line.replace(",", '","') + '"' for line in [HEADER, *LINES]),
    "empty rows": CLEAN.replace("\n", "\n\n,,\n   \n"),
    "title": f"Clicks in December\n\n{CLEAN}",
    "padded title": f"Clicks,,\n,,\n{CLEAN}",
    "title that names a column": f"Report,page,December\n{CLEAN}",
    "title with a lone quote": f'Clicks on the 13" laptop\n{CLEAN}',
    "title over two lines": f'"Clicks\nin December",,\n{CLEAN}',
    "header over two lines": f'"User\nID",ts,page\n{BODY}',
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "unnamed index": "\n".join(f"{i or ''},{line}" for i, line in enumerate([HEADER, *LINES])),
    "decomposed accents": CLEAN.replace("é", "e\u0301"),
}


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_a_file_as_people_save_it_reads_as_the_clean_one(tmp_path, text):
    assert read(save(tmp_path / "clicks.csv", text)).rows() == ROWS


def test_gzipped_tsv_in_capitals(tmp_path):
    path = tmp_path / "clicks [1].TSV.GZ"
    path.write_bytes(gzip.compress(CLEAN.replace(",", "\t").encode()))
    assert read(path).rows() == ROWS
    path.write_bytes(path.read_bytes()[:-12])
    with pytest.raises(OrderestError, match=r"Cannot read .*TSV\.GZ"):
        read(path)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_encoding_is_an_option_and_never_guessed(tmp_path, encoding):
    path = save(tmp_path / "clicks.csv", CLEAN, encoding)
    assert read(path, encoding=encoding).rows() == ROWS
    with pytest.raises(OrderestError, match=r"clicks\.csv is not utf-8 .*--encoding"):
        read(path)
    with pytest.raises(OrderestError, match="Unknown encoding"):
        read(path, encoding="ansi-ish")


def test_ids_are_integers_only_if_that_changes_none(tmp_path):
    text = HEADER + "\n" + "".join(f"{user},{user},7\n" for user in range(50_000))
    assert read(save(tmp_path / "a.csv", text))["user_id"].equals(pl.int_range(50_000, eager=True))
    for late in ["007", "+7", "7.0", "9" * 20]:
        users = read(save(tmp_path / "a.csv", f"{text}{late},1,7\n"))["user_id"]
        assert (users[7], users[-1]) == ("7", late)


def test_quotes(tmp_path):
    text = 'page,other\n"a,""b""\nc",1\n5" screen,2\nx,6" screen\ny,4\n'
    pages = read(save(tmp_path / "a.csv", text), by=None, order_by=ROW_ORDER)["page"]
    assert pages.to_list() == ['a,"b"\nc', '5" screen', "x", "y"]


def test_a_row_with_content_elsewhere_is_kept_to_be_counted(tmp_path):
    assert read(save(tmp_path / "a.csv", f"{HEADER},amount\n,,,5\n,,,\n")).rows() == [(None, None, None)]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("8,2026-01-03,shoes,red", "line 5 has more fields .*shoes,red"),
        ("8,2026-01-0", "line 5 has fewer fields"),
        ('8,2026-01-03,"shoes\n9,2026-01-04,cart', "line 5 has a quote that is not closed"),
    ],
)
def test_a_broken_row_is_named(tmp_path, line, message):
    with pytest.raises(OrderestError, match=rf"a\.csv: {message}"):
        read(save(tmp_path / "a.csv", f"{CLEAN}{line}\n"))


def test_an_unknown_column_lists_the_header_under_a_title(tmp_path):
    path = save(tmp_path / "a.csv", "Clicks, December\n" + CLEAN.replace(",", ";"))
    with pytest.raises(OrderestError, match=r"a\.csv: .*'pgae'.*mean 'page'.*'user_id', 'ts', 'page'"):
        read(path, "pgae")


def test_columns_that_differ_in_case(tmp_path):
    path = save(tmp_path / "a.csv", "page,Page\na,b\n")
    assert read(path, "Page", None, ROW_ORDER).rows() == [("b",)]
    with pytest.raises(OrderestError, match="2 columns named 'PAGE'"):
        read(path, "PAGE", None, ROW_ORDER)


def test_files_without_rows(tmp_path):
    assert read(save(tmp_path / "a.csv", HEADER)).is_empty()
    with pytest.raises(OrderestError, match=r"a\.csv is empty"):
        read(save(tmp_path / "a.csv", ""))
    with pytest.raises(OrderestError, match=r"a\.csv has no columns"):
        read(save(tmp_path / "a.csv", "\n\n"))


def test_zstandard_in_several_frames(tmp_path):
    path = tmp_path / "a.csv.zst"
    path.write_bytes(b"".join(pa.compress(t.encode(), "zstd", asbytes=True) for t in (f"{HEADER}\n", BODY)))
    assert read(path).rows() == ROWS
    path.write_bytes(path.read_bytes()[:-5])
    with pytest.raises(OrderestError, match=r"Cannot read .*a\.csv\.zst"):
        read(path)


@pytest.mark.parametrize("separator", ",\t")
@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    "terms",
    [
        ['"red shoes', "x", "", 'tv 55"'],
        ['"red', '55"', "x", "x"],
        [' "red', "x", '"', "x"],
        ['"red" shoes', "x", "x", "x"],
        ['"red', "x", '"blue', "x"],
    ],
)
def test_stray_quotes_swallow_no_row(tmp_path, separator, order, terms):
    rows = [("page", "term"), *zip("abcd", terms, strict=True)]
    path = save(tmp_path / "a.txt", "".join(separator.join(row[::order]) + "\n" for row in rows))
    with pytest.raises(OrderestError, match="--no-quotes"):
        read(path, by=None, order_by=ROW_ORDER)
    assert "".join(read(path, by=None, order_by=ROW_ORDER, quotes=False)["page"]) == "abcd"


def test_quoted_lines_that_look_like_rows(tmp_path):
    def pages(text, **options):
        return "".join(read(save(tmp_path / "a.csv", text), by=None, order_by=ROW_ORDER, **options)["page"])

    text = 'page,note\na,"Hello\nyes, thanks"\nb,x\n'
    assert pages(text, quotes=True) == "ab"
    assert pages(text + 'c,"Hello\nagain"\n') == "abc"
    with pytest.raises(OrderestError, match="one row of 3 lines"):
        pages(text + 'c,"Hello\nagain"\nd,"red\ne,x\nf,55"\n')


@pytest.mark.parametrize("state", ["page", "event"])
def test_a_file_without_a_header_is_told_so(tmp_path, state):
    lines = [f"u,2025-01-0{day},home,," for day in range(1, 9)] + ["u,2025-01-09,event,x,"]
    with pytest.raises(OrderestError, match=r"seems to have no header: no line names '(page|user_id)'"):
        read(save(tmp_path / "a.csv", "\n".join(lines)), state)
