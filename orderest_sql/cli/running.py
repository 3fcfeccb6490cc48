"""What the commands share: reading the events, and handing on a result with remarks."""

import inspect
import sys
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

import orderest_sql as oe
from orderest_sql.cli.options import Events
from orderest_sql.cli.terminal import piped, progress_bar, remark, say
from orderest_sql.files.columns import THE_REST
from orderest_sql.files.source import describe
from orderest_sql.files.writing import WRITERS, check_output, write_exact_csv, write_table
from orderest_sql.reporting.remarks import remarks_on_rows
from orderest_sql.reporting.survey import Survey, surveyed
from orderest_sql.reporting.words import SHELL, counted

_NEED_ROWS = (oe.block_counts, oe.conditional_frequencies, oe.prepare, oe.predict_next, oe.surprise)


@contextmanager
def reading(
    events: Events, output: Path | None, extensions: Collection[str] = WRITERS, extra: Sequence[str] = ()
) -> Iterator[Survey]:
    if output:
        check_output(output, extensions, events.files.find())
    with progress_bar(), surveyed(events.files, extra=extra, **events.description) as survey:
        yield survey


def run(
    function: Callable[..., Any],
    events: Events,
    output: Path | None,
    summarise: Callable[..., None],
    **options: Any,
) -> None:
    """One reading serves the public function and the remarks."""
    if "max_order" in inspect.signature(function).parameters:
        options["max_order"] = events.max_order
    if output and "model" in options:
        check_output(output, WRITERS, oe.Files(options["model"]).find())
    with reading(events, output, extra=[THE_REST] * (function is oe.surprise)) as survey:
        survey = survey.as_rows() if function in _NEED_ROWS else survey
        result = survey.run(function, **options)
        notes = notes_on(survey, survey.sizes, events)
    hand_on(result, output, partial(summarise, events=events), *notes)


def notes_on(survey: Survey, sizes: pl.DataFrame, events: Events) -> list[str]:
    """What was read, and then what in it needs the user's attention."""
    assert survey.origin
    n_events, n_skipped = sizes.select("n_events", "n_skipped").sum().row(0)
    if events.by:
        shape = f"in {counted(sizes.height, 'group')}"
    else:
        is_pooled = events.session or events.split or not (events.order_by or events.row_order)
        shape = "pooled into one group" if is_pooled else "as one sequence"
    kept = [f" where {' and '.join(events.where)}"] if events.where else []
    kept += [" without duplicates"] if events.drop_duplicates else []
    read = f"Read {counted(n_events, 'event')} from {describe(survey.origin.paths)}{','.join(kept)}, {shape}."
    remarks = remarks_on_rows(survey, sizes, SHELL)
    if not (n_events or n_skipped):
        remarks.append("No row passes --where. Check its values." if events.where else "There are no rows.")
    return [read, *remarks]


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
    summarise = summarise if sys.stdout.isatty() else None
    if summarise:
        if read:
            say(read)
        summarise(result)
    elif not output:
        with piped() as stream:
            write_exact_csv(result, stream)
    for text in remarks:
        if summarise:
            say()
        remark(text)
