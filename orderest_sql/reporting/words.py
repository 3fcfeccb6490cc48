"""Numbers, statuses and users' text, in words."""

from collections.abc import Sequence
from typing import Final, NamedTuple

UNTOLD: Final = {
    "inconclusive": "too little evidence",
    "too_short": "no two events in a row",
    "single_state": "only one state occurs",
    "mixed": "unlike visits or changing habits can explain some of the memory",
    "short_sessions": "the sessions are too short to tell memory from sessions of different kinds",
    "no_id": "the events have no id, so they may be from many people",
    "tied": "more than half the events are tied",
    "at_max_order": "the memory may be longer than the highest order tried",
}
"""Why an order could not be told, for each status but "ok"."""


class Terms(NamedTuple):
    """What advice calls things, in the interface that its reader used."""

    max_order: str  # before its value
    order_by: str
    row_order: str
    session: str
    where: str
    drop_duplicates: str
    recommend: str


SHELL: Final = Terms(
    max_order="--max-order ",
    order_by="--order-by",
    row_order="--row-order",
    session="--session",
    where="--where",
    drop_duplicates="pass --drop-duplicates",
    recommend="orderest recommend",
)
PYTHON: Final = Terms(
    max_order="max_order=",
    order_by="order_by=",
    row_order="oe.ROW_ORDER last in order_by=",
    session="session=",
    where="a filter",
    drop_duplicates="drop the copies first, or read files with oe.Files(drop_duplicates=True)",
    recommend="oe.recommend_order",
)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def percent(share: float) -> str:
    """Never rounds to none or to all."""
    return "<1%" if 0 < share < 0.005 else ">99%" if 0.995 <= share < 1 else f"{share:.0%}"


def order_label(order: int, top: int) -> str:
    """No order above the `top` one was tried, so that one stands for them too."""
    return f"{order} or more" if order == top else str(order)


def printable(text: str) -> str:
    """Spell out control characters, and those that reverse the direction of text."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def shortened(text: str, width: int) -> str:
    """Keeps most of the end, where long URLs differ."""
    return text if len(text) <= width else f"{text[: width // 4]}...{text[3 - width * 3 // 4 :]}"


def label(value: object, width: int = 80) -> str:
    """A state or an id."""
    return "(missing)" if value is None else shortened(printable(str(value)), width).strip() or "(blank)"


def group_label(by: Sequence[str], row: Sequence[object], width: int = 80) -> str:
    """The group of a result's row, which starts with its keys."""
    return ", ".join(f"{label(name, width)} {label(key, width)}" for name, key in zip(by, row, strict=False))
