"""The commands. Each calls one public function, and hands on its result."""

import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Option, Typer

import orderest_sql as oe
from orderest_sql.cli import summaries
from orderest_sql.cli.options import Estimators, Events, NewEvents, Output, StrictCommand, with_groups
from orderest_sql.cli.running import hand_on, notes_on, reading, run
from orderest_sql.cli.terminal import piped, progress_bar, remark
from orderest_sql.core.estimators.model.recommend import Recommendation
from orderest_sql.core.estimators.order_mix import OrderMix
from orderest_sql.core.options import Options
from orderest_sql.files.writing import WRITERS, check_output
from orderest_sql.pipeline.model_table import TOP
from orderest_sql.reporting.findings import find
from orderest_sql.reporting.page import EXTENSIONS, render
from orderest_sql.reporting.words import SHELL

CLICKS = "clicks.csv --state page --by user_id --order-by ts"
POOLED = "clicks.csv --state page --session user_id --order-by ts"

ModelFile = Annotated[Path, Option(metavar="FILE", help="The Parquet file that fit wrote.")]
Borrow = Annotated[bool, Option("--borrow", help="Let short groups learn from the others where to look.")]


def example(*lines: str) -> str:
    # "\b" keeps the lines as they are.
    return "\b\nExample:\n" + "\n".join(f"  orderest {line}" for line in lines)


app = Typer(
    help="How many past steps does the next one depend on? The Markov order of every group of events.",
    epilog=example("simulate --output clicks.csv", f"estimate {CLICKS}", f"report {CLICKS}"),
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def command(line: str) -> Callable[[Callable[..., None]], object]:
    """Adds the command that this line is an example of."""
    add = app.command(line.split()[0], cls=StrictCommand, epilog=example(line))
    return lambda function: add(with_groups(function))


@command(f"estimate {CLICKS} --gap 30m")
def estimate(
    events: Events,
    output: Output = None,
    method: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="bayes, bic, chi, aic or dirichlet. The first three by default."),
    ] = None,
    borrow: Borrow = False,
    *,
    estimators: Estimators,
) -> None:
    """Estimate the order of each group, and say how much history to use."""
    options = vars(estimators) | ({"methods": method} if method else {})
    is_seen, summarise = sys.stdout.isatty(), None
    with reading(events, output) as survey:
        if not (is_seen or borrow):
            survey = replace(survey, cut=None)  # one pass is all it takes, so nothing need be kept
        result = survey.run(oe.estimate_order, max_order=events.max_order, borrow=borrow, **options)
        if is_seen:
            findings, _ = find(survey, events.max_order, result if "bayes" in (method or ["bayes"]) else None)
            summarise = partial(
                summaries.summarise_estimates, events=events, findings=findings, borrow=borrow
            )
        notes = notes_on(survey, result, events)
    hand_on(result, output, summarise, *notes)


@command(f"recommend {POOLED}")
def recommend(
    events: Events,
    output: Output = None,
    tolerance: Annotated[
        float, Option(metavar="X", help="How far above the best order's bits a lower one may be, as a share.")
    ] = Recommendation.tolerance,
) -> None:
    """Find the order that a forecast should use, and what it gains."""
    run(oe.recommend_order, events, output, summaries.summarise_recommendations, tolerance=tolerance)


@command(f"tests {POOLED}")
def lag_tests(events: Events, output: Output = None) -> None:
    """Test, for each lag, whether it matters within single visits."""
    run(oe.order_tests, events, output, summaries.summarise_tests)


@command(f"scores {CLICKS} -o scores.csv")
def scores(events: Events, output: Output = None, borrow: Borrow = False, *, estimators: Estimators) -> None:
    """List the evidence for each order."""
    run(oe.order_scores, events, output, summaries.summarise_scores, borrow=borrow, **vars(estimators))


@command(f"counts {CLICKS} --max-order 2")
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
        run(oe.conditional_frequencies, events, output, summaries.summarise_frequencies)
    else:
        run(oe.block_counts, events, output, summaries.summarise_rows, halves=halves)


@command(f"histories {CLICKS} --top 3")
def histories(
    events: Events,
    output: Output = None,
    top: Annotated[int, Option(metavar="N", help="How many to list for each group.")] = 10,
    min_order: Annotated[int, Option(metavar="N", help="List only histories of N steps or more.")] = 1,
) -> None:
    """Find the histories that most change what comes next."""
    run(oe.key_histories, events, output, summaries.summarise_histories, top=top, min_order=min_order)


@command(f"mix {CLICKS}")
def mix(
    events: Events,
    output: Output = None,
    min_events: Annotated[
        int, Option(metavar="N", help="Describe only the groups with this many events.")
    ] = OrderMix.min_events,
) -> None:
    """Estimate the share of groups that has each order."""
    if not events.by:
        raise oe.OrderestError("A mix is of groups. Pass --by with your user column.")
    summarise = partial(summaries.summarise_mix, min_events=min_events)
    run(oe.order_mix, events, output, summarise, min_events=min_events)


@command(f"prepare {CLICKS} --gap 30m --merge-repeats --end END -o tidy.parquet")
def prepare(events: Events, output: Output = None) -> None:
    """Write the events as a tidy long table of sessions, steps and states."""
    run(oe.prepare, events, output, summaries.summarise_rows)


@command(f"report {CLICKS} -o clicks.html")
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
    with reading(events, output, EXTENSIONS) as survey:
        read, *remarks = notes_on(survey, survey.sizes, events)
        page = render(survey, remarks, SHELL, max_order, events.description["gap"])
    if output:
        page.save(output)
    else:
        with piped() as stream:
            stream.write(page.html.encode())
    for text in [read, *[page.summary] * sys.stdout.isatty(), *remarks, *[f"Wrote {output}."] * bool(output)]:
        remark(text)


@command(f"fit {POOLED} -o model.parquet")
def fit(events: Events, output: Output = None) -> None:
    """Fit a model of the next state."""
    run(oe.fit, events, output, summaries.summarise_model)
    if output and output.suffix.lower() != ".parquet":
        remark("This copy is for reading. For predict and surprise, write the model to a .parquet file.")


@command(f"predict {POOLED} --model model.parquet")
def predict(
    events: NewEvents,
    model: ModelFile,
    output: Output = None,
    top: Annotated[int, Option(metavar="N", help="How many states to list for each session.")] = TOP,
) -> None:
    """List the likeliest states to follow each session's last event."""
    events = replace(events, end=None, weight=None)  # as predict_next would, but before they are read
    run(
        oe.predict_next, events, output, lambda rows, events: summaries.first_rows(rows), model=model, top=top
    )


@command(f"surprise {POOLED} --model model.parquet")
def surprise(events: NewEvents, model: ModelFile, output: Output = None) -> None:
    """Give each event the bits that the model needs for it."""
    run(oe.surprise, events, output, summaries.summarise_surprise, model=model)


@command("simulate --order 1 --order 2 --output clicks.csv")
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
    hand_on(clicks, output, None if output else summaries.first_rows)


@command("sql | duckdb warehouse.duckdb")
def sql() -> None:
    """Print the macros that count and predict, which run in any DuckDB client."""
    from orderest_sql.engines.duckdb.counts import macro_script

    with piped() as stream:
        stream.write(macro_script().encode())
