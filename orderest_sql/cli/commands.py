"""The commands. Each calls one public function, and hands on its result."""

import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import polars as pl
from typer import Option, Typer

import orderest_sql as oe
from orderest_sql.cli import summaries
from orderest_sql.cli.options import Estimators, Events, Output, with_groups
from orderest_sql.cli.remarks import remarks_on, what_was_read
from orderest_sql.cli.terminal import piped, progress_bar, remark, say
from orderest_sql.core.estimators.model.recommend import Recommendation
from orderest_sql.core.options import Options
from orderest_sql.files import parsed_once
from orderest_sql.files.writing import WRITERS, check_output, write_exact_csv, write_table
from orderest_sql.reporting.findings import find
from orderest_sql.reporting.page import EXTENSIONS, render
from orderest_sql.reporting.survey import Survey, surveyed
from orderest_sql.reporting.verdict import verdict
from orderest_sql.reporting.words import SHELL, counted

_CLICKS = "clicks.csv --state page --by user_id --order-by ts"
_POOLED = "clicks.csv --state page --session user_id --order-by ts"


def _example(*lines: str) -> str:
    # "\b" keeps the lines as they are.
    return "\b\nExample:\n" + "\n".join(f"  orderest {line}" for line in lines)


app = Typer(
    help="How many past steps does the next one depend on? The Markov order of every group of events.",
    epilog=_example("simulate --output clicks.csv", f"estimate {_CLICKS}", f"report {_CLICKS}"),
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


@app.command(epilog=_example(f"estimate {_CLICKS} --gap 30m"))
@with_groups
def estimate(
    events: Events,
    output: Output = None,
    method: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="bayes, bic, chi, aic or dirichlet. The first three by default."),
    ] = None,
    *,
    estimators: Estimators,
) -> None:
    """Estimate the order of each group, and say how much history to use."""
    options = vars(estimators) | ({"methods": method} if method else {})
    is_seen, summarise = sys.stdout.isatty(), None
    with _surveyed(events, output, keep=is_seen) as survey:
        result = survey.run(oe.estimate_order, max_order=events.max_order, **options)
        if is_seen:
            findings, _ = find(survey, events.max_order, result if "bayes" in (method or ["bayes"]) else None)
            summarise = partial(summaries.summarise_estimates, events=events, lead=verdict(findings, SHELL))
        notes = _notes(survey, result, events)
    _hand_on(result, output, summarise, *notes)


@app.command(epilog=_example(f"recommend {_POOLED}"))
@with_groups
def recommend(
    events: Events,
    output: Output = None,
    tolerance: Annotated[
        float, Option(metavar="X", help="How far above the best order's bits a lower one may be, as a share.")
    ] = Recommendation.tolerance,
) -> None:
    """Find the order that a forecast should use, and what it gains."""
    _run(oe.recommend_order, events, output, summaries.summarise_recommendations, tolerance=tolerance)


@app.command("tests", epilog=_example(f"tests {_POOLED}"))
@with_groups
def lag_tests(events: Events, output: Output = None) -> None:
    """Test, for each lag, whether it matters within single visits."""
    _run(oe.order_tests, events, output, summaries.summarise_tests)


@app.command(epilog=_example(f"scores {_CLICKS} -o scores.csv"))
@with_groups
def scores(events: Events, output: Output = None, *, estimators: Estimators) -> None:
    """List the evidence for each order."""
    _run(oe.order_scores, events, output, summaries.summarise_scores, **vars(estimators))


@app.command(epilog=_example(f"counts {_CLICKS} --max-order 2"))
@with_groups
def counts(
    events: Events,
    output: Output = None,
    halves: Annotated[bool, Option("--halves", help="Also count each half, which chi needs.")] = False,
    frequencies: Annotated[
        bool, Option("--frequencies", help="Add each state's frequency after its context.")
    ] = False,
) -> None:
    """Count how often each state follows each context."""
    if halves and frequencies:
        raise oe.OrderestError("--halves and --frequencies make different tables. Pass one of them.")
    if frequencies:
        _run(oe.conditional_frequencies, events, output, summaries.summarise_frequencies, keep=False)
    else:
        _run(oe.block_counts, events, output, summaries.summarise_rows, keep=False, halves=halves)


@app.command(epilog=_example(f"histories {_CLICKS} --top 3"))
@with_groups
def histories(
    events: Events,
    output: Output = None,
    top: Annotated[int, Option(metavar="N", help="How many to list for each group.")] = 10,
    min_order: Annotated[int, Option(metavar="N", help="List only histories of N steps or more.")] = 1,
) -> None:
    """Find the histories that most change what comes next."""
    _run(oe.key_histories, events, output, summaries.summarise_histories, top=top, min_order=min_order)


@app.command(epilog=_example(f"mix {_CLICKS}"))
@with_groups
def mix(events: Events, output: Output = None) -> None:
    """Estimate the share of groups that has each order."""
    if not events.by:
        raise oe.OrderestError("A mix is of groups. Pass --by with your user column.")
    _run(oe.order_mix, events, output, summaries.summarise_mix)


@app.command(epilog=_example(f"prepare {_CLICKS} --gap 30m --merge-repeats --end END -o tidy.parquet"))
@with_groups
def prepare(events: Events, output: Output = None) -> None:
    """Write the events as a tidy long table of sessions, steps and states."""
    _run(_prepared, events, output, summaries.summarise_rows, keep=False)


def _prepared(events: Any, max_order: int) -> pl.DataFrame:
    return oe.prepare(events)  # type: ignore[no-any-return]


@app.command(epilog=_example(f"report {_CLICKS} -o clicks.html"))
@with_groups
def report(
    events: Events,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FILE", help="The page to write. On a terminal, a new report.html."),
    ] = None,
) -> None:
    """Write the findings as one HTML page that opens offline."""
    if output is None and sys.stdout.isatty():
        output = Path("report.html")
        if output.exists():
            raise oe.OrderestError(f"{output} exists. Name the page with --output, which may replace a file.")
    max_order = Options(events.max_order).max_order
    with _surveyed(events, output, EXTENSIONS) as survey:
        read, *remarks = _notes(survey, survey.sizes, events)
        page = render(survey, remarks, SHELL, max_order, events.description["gap"])
    if output:
        page.save(output)
    else:
        with piped() as stream:
            stream.write(page.html.encode())
    for text in [read, *[page.summary] * sys.stdout.isatty(), *remarks, *[f"Wrote {output}."] * bool(output)]:
        remark(text)


@app.command(epilog=_example("simulate --order 1 --order 2 --output clicks.csv"))
def simulate(
    order: Annotated[
        list[int] | None,
        Option(metavar="N", help="The true order, 2 by default. Repeat to draw from several."),
    ] = None,
    n_states: Annotated[int, Option(metavar="N", help="How many pages there are.")] = 5,
    n_groups: Annotated[int, Option(metavar="N", help="How many users.")] = 100,
    n_events: Annotated[int, Option(metavar="N", help="How many events each user has.")] = 500,
    seed: Annotated[int, Option(metavar="N", help="The same seed gives the same events.")] = 0,
    output: Output = None,
) -> None:
    """Make a clickstream whose true orders are known."""
    if output:
        check_output(output, WRITERS)
    with progress_bar():
        clicks = oe.simulate(order or 2, n_states, n_groups, n_events, seed)
    _hand_on(clicks, output, None if output else summaries.first_rows)


@app.command(epilog=_example("sql | duckdb warehouse.duckdb"))
def sql() -> None:
    """Print the counting macros, which run in any DuckDB client."""
    from orderest_sql.engines.duckdb.counts import macro_script

    with piped() as stream:
        stream.write(macro_script().encode())


@contextmanager
def _surveyed(
    events: Events, output: Path | None, extensions: Collection[str] = WRITERS, keep: bool = True
) -> Iterator[Survey]:
    with progress_bar(), parsed_once(events.files) as files:
        if output:
            check_output(output, extensions, files.find())
        with surveyed(files, keep=keep, **events.description) as survey:
            yield survey


def _run(
    function: Callable[..., Any],
    events: Events,
    output: Path | None,
    summarise: Callable[..., None],
    keep: bool = True,
    **options: Any,
) -> None:
    """Do not `keep` the events for a function that works on their rows, as the native counts do."""
    with _surveyed(events, output, keep=keep) as survey:
        result = survey.run(function, max_order=events.max_order, **options)
        notes = _notes(survey, survey.sizes, events)
    _hand_on(result, output, partial(summarise, events=events), *notes)


def _notes(survey: Survey, sizes: pl.DataFrame, events: Events) -> list[str]:
    return [what_was_read(survey, sizes, events), *remarks_on(survey, sizes, events)]


def _hand_on(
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
