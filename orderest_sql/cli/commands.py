"""The commands. Each calls one public function, and hands on its result."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import polars as pl
from typer import Option, Typer

import orderest_sql as oe
from orderest_sql.cli import summaries
from orderest_sql.cli.options import Estimators, Events, Output, with_groups
from orderest_sql.cli.remarks import remarks_on, what_was_read
from orderest_sql.cli.terminal import piped, progress_bar, remark, say
from orderest_sql.files import parsed_once
from orderest_sql.files.source import describe
from orderest_sql.files.writing import WRITERS, check_output, replacing, write_exact_csv, write_table
from orderest_sql.report.words import counted

_CLICKS = "clicks.csv --state page --by user_id --order-by ts"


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
    """Estimate the order of each group."""
    options = vars(estimators) | ({"methods": method} if method else {})
    _run(oe.estimate_order, events, output, summaries.summarise_estimates, **options)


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
        _run(oe.conditional_frequencies, events, output, summaries.first_rows)
    else:
        _run(oe.block_counts, events, output, summaries.first_rows, halves=halves)


@app.command(epilog=_example(f"histories {_CLICKS} --top 3"))
@with_groups
def histories(
    events: Events,
    output: Output = None,
    top: Annotated[int, Option(metavar="N", help="How many to list for each group.")] = 10,
) -> None:
    """Find the histories that most change what comes next."""
    _run(oe.key_histories, events, output, summaries.summarise_histories, top=top)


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
    _run(_prepared, events, output, summaries.first_rows)


def _prepared(files: oe.Files, max_order: int, **description: Any) -> pl.DataFrame:
    return oe.prepare(files, **description)  # type: ignore[no-any-return]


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
    from orderest_sql.report.page import render

    if output is None and sys.stdout.isatty():
        output = Path("report.html")
        if output.exists():
            raise oe.OrderestError(f"{output} exists. Name the page with --output, which may replace a file.")
    with progress_bar(), parsed_once(events.files) as files:
        if output:
            check_output(output, (".html", ".htm"), files.find())
        source = describe([Path(path.name) for path in files.find()])
        page = render(files, **events.description, max_order=events.max_order, source=source).encode()
        sizes = _sizes(events, files)
        remarks = [what_was_read(sizes, events, files), *remarks_on(sizes, events, files)]
    if output:
        with replacing(output) as draft:
            draft.write_bytes(page)
        remarks.append(f"Wrote {output}.")
    else:
        with piped() as stream:
            stream.write(page)
    for text in remarks:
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
        if output:
            write_table(clicks, output)
    _show(clicks, output, None if output else summaries.first_rows, [])


@app.command(epilog=_example("sql | duckdb warehouse.duckdb"))
def sql() -> None:
    """Print the counting macros, which run in any DuckDB client."""
    from orderest_sql.engines.duckdb.counts import macro_script

    with piped() as stream:
        stream.write(macro_script().encode())


def _run(
    function: Callable[..., Any],
    events: Events,
    output: Path | None,
    summarise: Callable[[pl.DataFrame], None],
    **options: Any,
) -> None:
    with progress_bar(), parsed_once(events.files) as files:
        if output:
            check_output(output, WRITERS, files.find())
        result = function(files, **events.description, max_order=events.max_order, **options)
        sizes = result if function is oe.estimate_order else _sizes(events, files)
        remarks = remarks_on(sizes, events, files)
        if output:
            write_table(result, output)
    if sys.stdout.isatty():
        say(what_was_read(sizes, events, files))
    _show(result, output, summarise, remarks)


def _sizes(events: Events, files: oe.Files) -> Any:
    """The quickest estimate, for its counts of tied and skipped rows."""
    return oe.estimate_order(files, **events.description, methods="bic", max_order=1)


def _show(
    result: pl.DataFrame,
    output: Path | None,
    summarise: Callable[[pl.DataFrame], None] | None,
    remarks: list[str],
) -> None:
    if sys.stdout.isatty() and summarise:
        summarise(result)
    elif not output:
        with piped() as stream:
            write_exact_csv(result, stream)
    if output:
        remarks = [*remarks, f"Wrote {counted(result.height, 'row')} to {output}."]
    for text in remarks:
        if sys.stdout.isatty() and summarise:
            say()
        remark(text)
