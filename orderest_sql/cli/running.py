"""What the commands share: reading the events, and handing on a result with remarks."""

import sys
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from orderest_sql.cli.options import Events
from orderest_sql.cli.remarks import remarks_on, what_was_read
from orderest_sql.cli.terminal import piped, progress_bar, remark, say
from orderest_sql.files import parsed_once
from orderest_sql.files.writing import WRITERS, check_output, write_exact_csv, write_table
from orderest_sql.reporting.survey import Survey, surveyed
from orderest_sql.reporting.words import counted

CLICKS = "clicks.csv --state page --by user_id --order-by ts"
POOLED = "clicks.csv --state page --session user_id --order-by ts"


def example(*lines: str) -> str:
    # "\b" keeps the lines as they are.
    return "\b\nExample:\n" + "\n".join(f"  orderest {line}" for line in lines)


@contextmanager
def reading(
    events: Events,
    output: Path | None,
    extensions: Collection[str] = WRITERS,
    keep: bool = True,
    extra: Sequence[str] = (),
) -> Iterator[Survey]:
    with progress_bar(), parsed_once(events.files) as files:
        if output:
            check_output(output, extensions, files.find())
        with surveyed(files, keep=keep, extra=extra, **events.description) as survey:
            yield survey


def run(
    function: Callable[..., Any],
    events: Events,
    output: Path | None,
    summarise: Callable[..., None],
    keep: bool = True,
    **options: Any,
) -> None:
    """Do not `keep` the events for a function that works on their rows, as the native counts do."""
    with reading(events, output, keep=keep) as survey:
        result = survey.run(function, max_order=events.max_order, **options)
        notes = notes_on(survey, survey.sizes, events)
    hand_on(result, output, partial(summarise, events=events), *notes)


def notes_on(survey: Survey, sizes: pl.DataFrame, events: Events) -> list[str]:
    return [what_was_read(survey, sizes, events), *remarks_on(survey, sizes, events)]


def hand_on(
    result: pl.DataFrame,
    output: Path | None,
    summarise: Callable[[pl.DataFrame], None] | None,
    read: str | None = None,
    *remarks: str,
) -> None:
    if output:
        with progress_bar():
            write_table(result, output)
        remarks = (*remarks, f"Wrote {counted(result.height, 'row')} to {output}.")
    if sys.stdout.isatty() and summarise:
        if read:
            say(read)
        summarise(result)
    elif not output:
        with piped() as stream:
            write_exact_csv(result, stream)
    for text in remarks:
        if sys.stdout.isatty() and summarise:
            say()
        remark(text)
