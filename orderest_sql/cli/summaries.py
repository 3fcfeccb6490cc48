"""Results in plain words, for a person at a terminal."""

from collections.abc import Sequence
from typing import Final

import polars as pl

from orderest_sql.cli.options import Events
from orderest_sql.cli.terminal import say, show_table
from orderest_sql.core.estimators.model.folds import N_FOLDS
from orderest_sql.layout import free_name
from orderest_sql.reporting.findings import Findings
from orderest_sql.reporting.histories import with_endings
from orderest_sql.reporting.verdict import could_borrow, decision, on_longer, verdict
from orderest_sql.reporting.words import SHELL, UNTOLD, counted, order_label, percent

_FIRST_ROWS: Final = 10
_BAR: Final = 24
_LEVEL: Final = 0.05
_ORDER_COLUMNS: Final = ("at_least", "best_order", "bic_order", "chi_order", "aic_order", "dirichlet_order")
# These follow the keys.
_READ_FIRST: Final = ("k", "best_order", "at_least", "probability", "status", "posterior", "heldout_bits")
# What a narrow terminal can best do without comes first.
_SPARE: Final = (
    *("n_skipped", "n_tied", "n_states", "dirichlet_order", "aic_order", "chi_order", "bic_order"),
    *("log_evidence", "dirichlet_posterior", "n_parameters", "lr", "aic", "log_likelihood", "threshold"),
    *("delta", "p_value", "bic", "context_count", "first_order_bits", "bits"),
)


def first_rows(table: pl.DataFrame, n_keys: int = 0, n_rows: int = _FIRST_ROWS) -> None:
    if table.is_empty():
        return
    say()
    keys, own = table.columns[:n_keys], table.columns[n_keys:]
    leading = [name for name in (*_READ_FIRST, *_ORDER_COLUMNS) if name in own]
    shown = pl.DataFrame([table[name].head(n_rows) for name in dict.fromkeys([*keys, *leading, *own])])
    left_out = show_table(shown, _SPARE)
    notes = [f"The first {n_rows} of {table.height:,} rows."] if table.height > n_rows else []
    notes += [f"Not shown: {', '.join(left_out)}."] if left_out else []
    if notes:
        say(" ".join([*notes, "A pipe or --output gets everything."]), "dim")


def summarise_rows(table: pl.DataFrame, events: Events, n_rows: int = _FIRST_ROWS) -> None:
    first_rows(table, events.n_keys, n_rows)


def _lead(headline: str, support: Sequence[str] = ()) -> None:
    say()
    say(headline, "bold")
    if support:
        say(" ".join(support))


def summarise_estimates(estimates: pl.DataFrame, events: Events, findings: Findings, borrow: bool) -> None:
    _lead(*verdict(findings, SHELL))
    own = estimates[:, events.n_keys :]
    if estimates.height > _FIRST_ROWS:
        _spread(own, [name for name in _ORDER_COLUMNS if name in own.columns], events.max_order)
        summarise_rows(estimates, events, _FIRST_ROWS // 2)
    else:
        summarise_rows(estimates, events)
    if "status" in own.columns:
        _untold(own["status"])
    if not borrow and could_borrow(findings):
        say("Short groups show more when they learn from the others where to look: pass --borrow.")


def _spread(estimates: pl.DataFrame, methods: Sequence[str], max_order: int) -> None:
    """How many groups each method puts at each order."""
    picks = {name: pl.col(name).clip(upper_bound=max_order) for name in methods}
    if "status" in estimates.columns:
        picks = {"for sure": pl.when(status="ok").then("best_order"), **picks}
    counts = pl.concat(
        estimates.select((pick == order).sum().alias(name) for name, pick in picks.items())
        for order in range(max_order + 1)
    )
    labels = pl.Series("order", [order_label(order, max_order) for order in range(max_order + 1)])
    used = max((row for row, values in enumerate(counts.rows()) if any(values)), default=0) + 1
    _lead("Groups at each order, the number of past steps that the next one depends on:")
    show_table(counts.insert_column(0, labels).head(used), integers=",")


def _untold(status: pl.Series) -> None:
    counts = {name: count for name in UNTOLD if (count := int((status == name).sum()))}
    if not (total := sum(counts.values())):
        return
    if len(status) == 1:
        say(f"The status is {status.item()}: {UNTOLD[status.item()]}.", "dim")
        return
    _lead(f"In {counted(total, 'group')} ({percent(total / len(status))}), best_order is not sure:")
    for name, count in sorted(counts.items(), key=lambda item: -item[1]):
        say(f"{count:>{len(f'{total:,}') + 2},}  {name}: {UNTOLD[name]}")


def summarise_recommendations(table: pl.DataFrame, events: Events) -> None:
    told = table.filter(pl.col("useful_order").is_not_null())
    if table.height == told.height == 1:
        order, *gains = told.select("useful_order", "gain", "accuracy", "first_order_accuracy").row(0)
        _lead(decision(order, *gains), on_longer(order, events.max_order, SHELL))
    elif told.height:
        _lead(
            "The steps of history that each group's own model should use, and its median gain on first order:"
        )
        orders = told.group_by("useful_order").agg(pl.len(), pl.median("gain")).sort("useful_order").rows()
        rows = [(order, n_groups, percent(gain) if order > 1 else "-") for order, n_groups, gain in orders]
        show_table(pl.DataFrame(rows, ["steps", "groups", "less uncertainty"], orient="row"), integers=",")
    if n_untold := table.height - told.height:
        say()
        say(f"{counted(n_untold, 'group')} cannot be told, with fewer than {N_FOLDS} transitions.")
    if table.height > 1:
        say("For one model that learns from all groups, pass --session in place of --by.")
    summarise_rows(table, events)


def summarise_tests(tests: pl.DataFrame, events: Events) -> None:
    tested = tests.filter(pl.col("p_value").is_not_null())
    if tested.is_empty():
        _lead("No lag can be tested: no visit can be shuffled into another.")
    elif tests.height == events.max_order:
        level = _LEVEL / tested.height  # shared among the lags, so that it holds for the deepest that passes
        deepest = tested.filter(pl.col("p_value") <= level)["k"].max()
        found = "No past step is shown to matter."
        if isinstance(deepest, int):
            found = f"The state {counted(deepest, 'step')} back matters, however much visits differ."
        support = [f"It is the deepest lag k with a p_value of at most {level:.2g}."] * bool(deepest)
        untested = ["A dash means that the visits are too short or too rigid to test that lag."]
        _lead(found, support + untested * (tested.height < tests.height))
    else:
        _lead(f"The groups in which the state k steps back matters. Chance alone gives up to {_LEVEL:.0%}:")
        lags = tested.group_by("k").agg(pl.len(), (pl.col("p_value") <= _LEVEL).sum()).sort("k").rows()
        rows = [(k, n_tested, n_found, percent(n_found / n_tested)) for k, n_tested, n_found in lags]
        show_table(pl.DataFrame(rows, ["k", "tested", "matters in", "share"], orient="row"), integers=",")
        say("For one test of all groups together, pass --session in place of --by.")
    summarise_rows(tests, events, max(_FIRST_ROWS, events.max_order))


def summarise_scores(scores: pl.DataFrame, events: Events) -> None:
    say(
        "The evidence for each order k. A higher posterior is better, and so are lower heldout_bits and bic. "
        f"The last posterior is for order {order_label(events.max_order, events.max_order)}."
    )
    summarise_rows(scores, events, max(_FIRST_ROWS, 2 * (events.max_order + 1)))


def summarise_frequencies(table: pl.DataFrame, events: Events) -> None:
    """A context occurs as often as the block that it is, which tells how often nothing followed it."""
    n_keys, shown = events.n_keys, table.head(_FIRST_ROWS)
    keys = pl.struct(pl.nth(range(n_keys))) if n_keys else pl.lit(0)
    blocks = table.filter(pl.col("k") < _FIRST_ROWS).select(
        "count", key=keys, block=pl.concat_list("context", "state")
    )
    contexts = shown.select("context_count", key=keys, block="context")
    seen = contexts.join(blocks, ["key", "block"], "left", nulls_equal=True, maintain_order="left")
    shares = (1 - seen["context_count"] / seen["count"]).extend_constant(None, table.height - shown.height)
    say(
        "Each frequency is among the times that something followed. none_followed is the share of the others."
    )
    summarise_rows(table.hstack([shares.alias(free_name("none_followed", table.columns))]), events)


def summarise_histories(histories: pl.DataFrame, events: Events) -> None:
    if histories.is_empty():
        say("No history clearly changes what comes next.")
        return
    say(
        "After each context, oldest step first, this share of the times went on to the state, and end_share "
        "ended the visit. Without the oldest step, one would expect the shorter_share."
    )
    shown = with_endings(histories[:, events.n_keys :]).select(
        "context", "state", "times", "share", "shorter_share", "end_share"
    )
    keys = [column.alias(free_name(column.name, shown.columns)) for column in histories[:, : events.n_keys]]
    summarise_rows(pl.DataFrame([*keys, *shown]), events)
    if events.max_order > 1 and (histories["k"].head(_FIRST_ROWS) == 1).all():
        say("These are all single steps. For longer histories, pass --min-order 2.")


def summarise_mix(mix: pl.DataFrame, events: Events, min_events: int) -> None:
    if not (n_groups := mix["n_groups"][0]):
        _lead(f"No group has {counted(min_events, 'event')} or more. Pass a lower --min-events.")
        return
    rows = [
        {
            "order": order_label(row["k"], events.max_order),
            "share": percent(row["share"]),
            "between": f"{percent(row['share_low'])} and {percent(row['share_high'])}",
            "this or higher": f"at least {percent(row['at_least_low'])}"
            if row["k"] and row["at_least_low"] >= 0.005
            else "",
            " ": "#" * round(row["share"] * _BAR),
        }
        for row in mix.rows(named=True)
    ]
    _lead(
        "The share at each order, the number of past steps that the next one depends on, "
        f"of the {counted(n_groups, 'group')} with {counted(min_events, 'event')} or more:"
    )
    show_table(pl.DataFrame(rows))


def summarise_model(model: pl.DataFrame, events: Events) -> None:
    pooled = model.filter("pooled")
    if pooled.is_empty():
        return
    _lead(
        f"The pooled model has {counted(pooled.n_unique(['at_start', 'context']), 'context')}, "
        f"of up to {counted(int(pooled['k'].to_numpy().max()), 'step')}. Its commonest transitions:"
    )
    transitions = pooled.filter(pl.col("k") > 0) if pooled["k"].sum() else pooled
    commonest = transitions.sort("count", descending=True, maintain_order=True)
    first_rows(commonest.select("at_start", "context", "state", "count", "probability"))


def summarise_surprise(rows: pl.DataFrame, events: Events) -> None:
    scored = rows.drop_nulls("bits")
    if scored.is_empty():
        return
    _lead(f"The model needs {scored['bits'].to_numpy().mean():.3f} bits an event. The most surprising:")
    first_rows(scored.sort("bits", descending=True, maintain_order=True))
