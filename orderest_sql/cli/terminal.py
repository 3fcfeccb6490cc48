"""What reaches the screen. Users' text is never markup there, and never an escape code."""

import os
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import IO, TYPE_CHECKING, Final

import polars as pl

from orderest_sql.errors import OrderestError
from orderest_sql.progress import watched_by
from orderest_sql.reporting.words import printable, shortened

if TYPE_CHECKING:
    from rich.console import Console

_SECONDS_BEFORE_BAR: Final = 0.5
_WIDEST_TEXT: Final = 32
_WIDEST_PROSE: Final = 100


def _console(stream: IO[str]) -> "Console":
    from rich.console import Console

    return Console(file=stream, markup=False, emoji=False, highlight=False)


def say(text: str = "", style: str | None = None, stream: IO[str] | None = None) -> None:
    """A paragraph, wrapped on a terminal and one line in a log."""
    stream = stream or sys.stdout
    text = _encodable(printable(text), stream)
    if stream.isatty():
        console = _console(stream)
        console.print(text, style=style, width=min(console.width, _WIDEST_PROSE))
    else:
        print(text, file=stream)


def remark(text: str) -> None:
    say(text, stream=sys.stderr)


def _encodable(text: str, stream: IO[str]) -> str:
    encoding = getattr(stream, "encoding", None) or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)


def show_table(rows: pl.DataFrame, spare: Sequence[str] = (), integers: str = "") -> list[str]:
    """Print rows, with `integers` in that format. Returns the `spare` columns left out to fit the screen."""
    from rich.cells import cell_len
    from rich.table import Column, Table

    console = _console(sys.stdout)
    cells = {s.name: [_cell(s.name), *(_cell(value, integers) for value in s)] for s in rows}
    left_out = []
    for name in spare:
        if (
            name in cells
            and sum(max(map(cell_len, texts)) + 2 for texts in cells.values()) > console.width + 2
        ):
            left_out.append(name)
            del cells[name]
    columns = (
        Column(texts[0], justify="right", no_wrap=True)
        if rows.schema[name].is_numeric() or name.endswith("share")
        else Column(texts[0], overflow="fold")
        for name, texts in cells.items()
    )
    table = Table(*columns, box=None, pad_edge=False, header_style="bold")
    for row in list(zip(*cells.values(), strict=True))[1:]:
        table.add_row(*row)
    console.print(table)
    return [name for name in rows.columns if name in left_out]


def _cell(value: object, integers: str = "") -> str:
    if value is None:
        return "-"
    if isinstance(value, pl.Series):
        return " > ".join(map(_cell, value))
    if isinstance(value, float):
        return format(value, ".3f" if abs(value) < 100 else ".1f" if abs(value) < 1e9 else ".3g")
    text = format(value, integers) if type(value) is int else printable(str(value))
    return _encodable(shortened(text, _WIDEST_TEXT), sys.stdout)


@contextmanager
def piped() -> Iterator[IO[bytes]]:
    """Standard output for another program, which may stop listening."""
    if sys.__stdout__ is None:
        raise OrderestError(
            "Cannot write the result: standard output is closed. Leave it open, or pass --output."
        )
    try:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    except OSError as error:
        # Python flushes again on its way out, and would complain then.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            sys.exit(0)
        raise OrderestError(f"Cannot write the result: {error.strerror}.") from error


@contextmanager
def progress_bar() -> Iterator[None]:
    """On a terminal, follow the work inside the block once it has proved long."""
    if not sys.stderr.isatty():
        yield
        return
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn

    columns = "{task.description}", BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    bar = Progress(*columns, console=_console(sys.stderr), transient=True, redirect_stdout=False)
    task = bar.add_task("Working", total=None)

    def advance(stage: str, done: int, total: int) -> None:
        bar.update(task, description=stage if done < total else "Working", completed=done)
        # Without a total the bar pulses, which suits a stage that has no news yet, or has just ended.
        bar.tasks[0].total = total if 0 < done < total else None

    timer = threading.Timer(_SECONDS_BEFORE_BAR, bar.start)
    timer.start()
    try:
        with watched_by(advance):
            yield
    finally:
        timer.cancel()
        timer.join()
        if bar.live.is_started:
            bar.stop()
