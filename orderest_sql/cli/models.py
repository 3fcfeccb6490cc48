"""The commands that fit a model and use it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import polars as pl
from typer import Option, Typer

import orderest_sql as oe
from orderest_sql.cli import summaries
from orderest_sql.cli.options import Events, Output, with_groups
from orderest_sql.cli.running import POOLED, example, hand_on, notes_on, reading, run
from orderest_sql.cli.terminal import remark, say
from orderest_sql.core.options import Options
from orderest_sql.files.columns import THE_REST
from orderest_sql.files.writing import WRITERS, check_output
from orderest_sql.pipeline.model_table import TOP
from orderest_sql.reporting.words import counted

ModelFile = Annotated[Path, Option(metavar="FILE", help="The Parquet file that fit wrote.")]


@dataclass(frozen=True)
class NewEvents(Events):
    """Events to use a model on, which has its own order."""

    max_order: int = field(default=Options.max_order, init=False)


def fit(events: Events, output: Output = None) -> None:
    """Fit a model of the next state."""
    run(oe.fit, events, output, _summarise_model)
    if output and output.suffix.lower() != ".parquet":
        remark("This copy is for reading. For predict and surprise, write the model to a .parquet file.")


def predict(
    events: NewEvents,
    model: ModelFile,
    output: Output = None,
    top: Annotated[int, Option(metavar="N", help="How many states to list for each session.")] = TOP,
) -> None:
    """List the likeliest states to follow each session's last event."""
    events = replace(events, end=None, weight=None)  # as predict_next would, but before they are read
    _use(partial(oe.predict_next, top=top), events, model, output, summaries.first_rows)


def surprise(events: NewEvents, model: ModelFile, output: Output = None) -> None:
    """Give each event the bits that the model needs for it."""
    _use(oe.surprise, events, model, output, _summarise_surprise, THE_REST)


def add_commands(app: Typer) -> None:
    app.command(epilog=example(f"fit {POOLED} -o model.parquet"))(with_groups(fit))
    app.command(epilog=example(f"predict {POOLED} --model model.parquet"))(with_groups(predict))
    app.command(epilog=example(f"surprise {POOLED} --model model.parquet"))(with_groups(surprise))


def _use(
    function: Callable[..., Any],
    events: Events,
    model: Path,
    output: Path | None,
    summarise: Callable[[pl.DataFrame], None],
    *extra: str,
) -> None:
    if output:
        check_output(output, WRITERS, oe.Files(model).find())
    with reading(events, output, keep=False, extra=extra) as survey:
        # The function is given the files, since their format says whether to go by the model's types.
        result = function(survey.files, model=model, **events.description)
        notes = notes_on(survey, survey.sizes, events)
    hand_on(result, output, summarise, *notes)


def _summarise_model(model: pl.DataFrame, events: Events) -> None:
    pooled = model.filter("pooled")
    if pooled.is_empty():
        return
    say()
    say(
        f"The pooled model has {counted(pooled.n_unique(['at_start', 'context']), 'context')}, "
        f"of up to {counted(int(pooled['k'].to_numpy().max()), 'step')}. Its commonest transitions:",
        "bold",
    )
    transitions = pooled.filter(pl.col("k") > 0) if pooled["k"].sum() else pooled
    commonest = transitions.sort("count", descending=True, maintain_order=True)
    summaries.first_rows(commonest.select("at_start", "context", "state", "count", "probability"))


def _summarise_surprise(events: pl.DataFrame) -> None:
    scored = events.drop_nulls("bits")
    if scored.is_empty():
        return
    say()
    say(f"The model needs {scored['bits'].to_numpy().mean():.3f} bits an event. The most surprising:", "bold")
    summaries.first_rows(scored.sort("bits", descending=True, maintain_order=True))
