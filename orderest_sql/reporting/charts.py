"""Altair charts of results. Each holds only the few rows that it shows, and says which those are."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Final

import polars as pl

from orderest_sql.errors import OrderestError, import_extra
from orderest_sql.inputs import collected, names_of
from orderest_sql.reporting.histories import with_endings
from orderest_sql.reporting.words import group_label, label, order_label, percent

if TYPE_CHECKING:
    import altair

_MOST_GROUPS: Final = 6
_MOST_HISTORIES: Final = 15
_WIDEST_LABEL: Final = 32
_BLUE, _GREY, _INK = "#5b93c9", "#8995a1", "#1c2733"

# The columns that each chart needs, by the function that makes them.
_COLUMNS: Final = {
    "order_scores": ("k", "n_scored", "posterior", "heldout_bits"),
    "order_mix": ("k", "share", "share_low", "share_high"),
    "key_histories": (
        "k",
        "context",
        "context_count",
        "bits_saved",
        "state",
        "frequency",
        "shorter_frequency",
        "end_share",
        "shorter_end_share",
    ),
}
_CHARTS: Final = {"order_scores": "plot_scores", "order_mix": "plot_mix", "key_histories": "plot_histories"}


def plot_scores(scores: Any) -> "altair.HConcatChart":
    """Each order's probability and held-out bits, from `order_scores`, for the six largest groups."""
    alt = import_extra("altair", "plot")
    table, by = _read(scores, "order_scores")
    rows, n_groups = _few_groups(table, by, -pl.col("n_scored").max())
    notes = [
        f"The {_MOST_GROUPS} groups with the most events, of {n_groups:,}. Filter the table to see others."
    ]
    base = alt.Chart(alt.InlineData(rows), width=280, height=220)
    color = alt.Color("group:N", title=None, sort=_labels(rows, "group")) if by else alt.value(_BLUE)
    tooltip = [*["group:N"] * bool(by), "k:O", "n_scored:Q", "posterior:Q", "heldout_bits:Q"]
    base = base.encode(color=color, tooltip=tooltip)
    probability = base.mark_bar().encode(
        x=_order_axis(alt, rows), y=_share_axis(alt.Y, "posterior", "Probability of the order")
    )
    if by:
        probability = probability.encode(xOffset=alt.XOffset("group:N", sort=_labels(rows, "group")))
    bits = base.mark_line(point=True).encode(
        x=_order_axis(alt, rows, open_ended=False), y=alt.Y("heldout_bits:Q", title="Held-out bits per event")
    )
    title = _title(alt, "The evidence for each order", rows, notes * (n_groups > _MOST_GROUPS))
    chart: altair.HConcatChart = alt.hconcat(probability, bits, title=title)
    return chart


def plot_mix(mix: Any) -> "altair.LayerChart | altair.FacetChart":
    """The share of groups at each order, with its interval, from `order_mix`.

    Several mixes can be compared: stack them, with a column before `k` that tells them apart.
    """
    alt = import_extra("altair", "plot")
    table, by = _read(mix, "order_mix")
    rows, n_groups = _few_groups(table.with_row_index("place"), by, pl.col("place").min())
    for row in rows:
        share, low, high = row["share"], row["share_low"] or 0, row["share_high"] or 0
        lines = (
            ["cannot", "tell"] if share is None else [percent(share), f"{percent(low)} to {percent(high)}"]
        )
        row.update(text=lines, top=high)
    notes = ["Bars are estimates, and lines the range that the data allows."]
    notes += [f"The first {_MOST_GROUPS} mixes of {n_groups:,}."] * (n_groups > _MOST_GROUPS)
    axis = "Share of groups"
    base = alt.Chart().encode(
        x=_order_axis(alt, rows), tooltip=["k:O", "share:Q", "share_low:Q", "share_high:Q"]
    )
    chart: altair.LayerChart = alt.layer(
        base.mark_bar(color=_BLUE).encode(y=_share_axis(alt.Y, "share", axis)),
        base.mark_rule(color=_INK).encode(y=_share_axis(alt.Y, "share_low", axis), y2="share_high:Q"),
        base.mark_text(dy=-20).encode(y=_share_axis(alt.Y, "top", axis), text="text:N"),
        data=alt.InlineData(rows),
    ).properties(width=alt.Step(76), height=220)
    title = _title(alt, "The mix of orders", rows, notes)
    if n_groups > 1:
        return chart.facet(
            alt.Facet("group:N", title=None, sort=_labels(rows, "group")), columns=2, title=title
        )
    return chart.properties(title=title)


def plot_histories(histories: Any) -> "altair.LayerChart":
    """How far each history moves the chance of its state, from `key_histories`, for the fifteen best."""
    alt = import_extra("altair", "plot")
    table, by = _read(histories, "key_histories")
    rows = with_endings(table).sort("bits_saved", descending=True, nulls_last=True, maintain_order=True)
    shown = []
    for rank, row in enumerate(rows.head(_MOST_HISTORIES).rows(named=True), 1):
        context = " → ".join(label(state, _WIDEST_LABEL) for state in row.pop("context") or ())
        group = f" ({_group(by, row.pop('group'))})" if by else ""
        # The rank keeps apart histories whose shortened names are alike.
        text = _inert(f"{rank}. {context}, then {label(row.pop('state'), _WIDEST_LABEL)}{group}")
        shown.append(row | {"history": text})
    notes = ["The chance of the last state, with the history (dot) and without its oldest step (ring)."]
    notes += ["Chances are of all the times that the history occurred, those that ended a visit included."]
    notes += [f"The {len(shown)} that save the most bits, of {table.height:,}."] * (table.height > len(shown))
    axis = "Chance of the next state"
    base = alt.Chart(alt.InlineData(shown), width=320).encode(
        y=alt.Y("history:N", sort=_labels(shown, "history"), title=None, axis=alt.Axis(labelLimit=700)),
        tooltip=["history:N", "share:Q", "shorter_share:Q", "end_share:Q", "times:Q", "bits_saved:Q"],
    )
    before = base.encode(x=_share_axis(alt.X, "shorter_share", axis))
    chart: altair.LayerChart = alt.layer(
        before.mark_rule(color=_GREY).encode(x2="share:Q"),
        before.mark_point(color=_GREY, fill="white", size=60, opacity=1),
        base.mark_circle(color=_BLUE, size=110, opacity=1).encode(x=_share_axis(alt.X, "share", axis)),
        title=_title(alt, "Key histories", shown, notes),
    )
    return chart


def _read(result: Any, function: str) -> tuple[pl.DataFrame, list[str]]:
    """The columns that the chart needs, with the keys in one struct called "group", and the keys' names."""
    needed = _COLUMNS[function]
    start = f"{_CHARTS[function]} takes the result of {function}"
    try:
        names = names_of(result)
    except OrderestError as error:
        raise OrderestError(f"{start}, which is a table; got {type(result).__name__}.") from error
    if missing := [name for name in needed if name not in names]:
        fitting = [_CHARTS[other] for other, columns in _COLUMNS.items() if set(columns) <= set(names)]
        fix = f"Pass it to {fitting[0]}." if fitting else f"Call {function} first, and keep its columns."
        raise OrderestError(f"{start}, but this table has no {', '.join(map(repr, missing))}. {fix}")
    by = [name for name in names[: names.index("k")] if name not in needed]
    table = collected(result, [*by, *needed])
    keys = {"group": pl.struct(pl.nth(range(len(by))))} if by else {}
    return table.select(*needed, **keys).fill_nan(None), by


def _few_groups(table: pl.DataFrame, by: Sequence[str], key: pl.Expr) -> tuple[list[dict[str, Any]], int]:
    """The rows of the groups with the least `key`, with those named, and the number of groups."""
    if not by:
        table = table.with_columns(group=0)
    groups = table.group_by("group").agg(key=key)
    first = groups.bottom_k(_MOST_GROUPS, by=["key", "group"]).sort("key", "group").drop("key")
    first = first.with_row_index("rank")
    shown = table.join(first, on="group", nulls_equal=True).sort("rank", "k")
    if shown.select("rank", "k").is_duplicated().any():
        raise OrderestError(
            "Some orders have several rows. Keep the columns that tell them apart, before 'k'."
        )
    rows = shown.rows(named=True)
    names = [_inert(_group(by, keys)) if by else "" for keys in first["group"]]
    for row in rows:
        rank = row.pop("rank")
        row["group"] = names[rank] + f" ({rank + 1})" * (names.count(names[rank]) > 1)
    return rows, len(groups)


def _group(by: Sequence[str], keys: dict[str, Any]) -> str:
    return group_label(by, list(keys.values()), _WIDEST_LABEL)


def _inert(text: str) -> str:
    """Altair writes data into a script unescaped. An invisible joiner keeps "</script>" from ending that."""
    return text.replace("<", "<\u2060")


def _labels(rows: list[dict[str, Any]], name: str) -> list[Any]:
    return list(dict.fromkeys(row[name] for row in rows))


def _order_axis(alt: Any, rows: list[dict[str, Any]], open_ended: bool = True) -> Any:
    """Keeps a place for orders whose values are null. A share of the top order is of higher ones too."""
    orders = sorted(_labels(rows, "k")) or [0]
    top = f"datum.value == {int(orders[-1])} ? '{order_label(orders[-1], orders[-1])}' : datum.label"
    axis = alt.Axis(labelAngle=0, labelOverlap=True, labelExpr=top if open_ended else alt.Undefined)
    return alt.X("k:O", title="Order", axis=axis, scale=alt.Scale(domain=orders))


def _share_axis(channel: Any, name: str, title: str) -> Any:
    return channel(f"{name}:Q", title=title, axis={"format": "%"}, scale={"domain": [0, 1]})


def _title(alt: Any, text: str, rows: list[dict[str, Any]], notes: list[str]) -> Any:
    subtitle = (notes or alt.Undefined) if rows else ["The table has no rows."]
    return alt.Title(text, subtitle=subtitle, anchor="start", offset=14)
