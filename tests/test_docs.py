"""Every example runs, and so does the code in the README and the docs.

A text block that comes right after a block of code is what that code prints, with "..." for what is left out.
"""

import contextlib
import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import duckdb
import polars as pl
import pytest

import orderest_sql as oe

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```\n(?:\n```text\n(.*?)^```$)?", re.M | re.S)
WHOLE_TABLES = {
    "tbl_cols": -1,
    "tbl_rows": -1,
    "tbl_width_chars": 1000,
    "tbl_hide_column_data_types": True,
    "fmt_str_lengths": 1000,
    "fmt_table_cell_list_len": -1,
}


def words(text):
    """Without styles, a table's rules, and the quotes of text in a list."""
    return (
        re.sub(r"\x1b\[[\d;?]*\w|[\u2500-\u257f\"']", " ", text)
        .replace("[", " [ ")
        .replace("]", " ] ")
        .replace(",", " , ")
        .split()
    )


def same(shown, printed):
    """A number may be shown rounded."""
    with contextlib.suppress(ValueError):
        if "." in shown:
            return abs(float(shown) - float(printed)) <= 0.501 * 10 ** -len(shown.partition(".")[2])
    return shown == printed


def shows(shown, printed):
    rest = words(printed)
    for run in map(words, re.split(r"^\.\.\.$", shown, flags=re.M)):
        starts = (at for at in range(len(rest) - len(run) + 1) if all(map(same, run, rest[at:])))
        if (start := next(starts, None)) is None:
            return False
        rest = rest[start + len(run) :]
    return True


def on_a_terminal(code):
    pty = pytest.importorskip("pty", reason="needs a Unix terminal")
    screen, terminal = pty.openpty()
    printed, wide = b"", os.environ | {"COLUMNS": "100"}
    with subprocess.Popen(["bash", "-eu", "-c", code], stdout=terminal, env=wide) as shell:
        os.close(terminal)
        with open(screen, "rb", buffering=0) as stream, contextlib.suppress(OSError):  # how Linux ends it
            while chunk := stream.read(1 << 16):
                printed += chunk
    assert shell.returncode == 0
    return printed.decode()


def test_output_is_compared_word_for_word():
    printed = "│ k ┆ share │\n│ 1 ┆ 0.256 │\n│ 2 ┆ 0.744 │"
    assert shows("k share\n...\n2 0.74\n", printed)
    assert not any(shows(wrong, printed) for wrong in ["k 1 2", "1 0.25", "2 0.74\n...\n1 0.26", "2 0.74 3"])


@pytest.mark.parametrize("example", sorted((ROOT / "examples").glob("*.py")), ids=lambda path: path.name)
def test_an_example_runs(example, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    with pl.Config():  # an example's way of printing must not outlive it
        runpy.run_path(str(example), run_name="__main__")
    assert capsys.readouterr().out


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_the_code_on_a_page_prints_what_it_shows(page, tmp_path, monkeypatch, request, capsys):
    """In order, in a folder that has only the reference data. SQL runs on the page's `con` if it has one."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]))
    own_connection = duckdb.connect()
    oe.register(own_connection)
    names = {}
    for language, code, shown in BLOCK.findall(page.read_text(encoding="utf-8")):
        assert language in ("python", "sql", "sh", "text"), f"a block in {page.name} would go untested"
        if "msnbc.parquet" in code and not Path("msnbc.parquet").exists():
            Path("msnbc.parquet").symlink_to(request.getfixturevalue("data_dir").resolve() / "msnbc.parquet")
        printed = ""
        if language == "python":
            if "pyspark" in code:
                request.getfixturevalue("spark")
            with pl.Config(**WHOLE_TABLES) if shown else contextlib.nullcontext():
                exec(compile(code, page.name, "exec"), names)
            printed = capsys.readouterr().out
        elif language == "sql":
            result = names.get("con", own_connection).execute(code)
            rows = [[column[0] for column in result.description or ()], *result.fetchall()]
            printed = " ".join(str(value) for row in rows for value in row)
        elif language == "sh" and shown:
            printed = on_a_terminal(code)
        elif language == "sh":
            subprocess.run(["bash", "-eu", "-c", code], check=True, stdout=subprocess.DEVNULL)
        assert shows(shown, printed), f"{page.name} shows\n{shown}\nbut its code prints\n{printed[:4000]}"


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_the_links_on_a_page_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w\- ]", "", text.lower()).replace(" ", "-") for text in headings]
