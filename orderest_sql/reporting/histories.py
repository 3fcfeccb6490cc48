"""Key histories as people are shown them, with the visits that ended counted in."""

from collections.abc import Sequence
from typing import Final, NamedTuple

import polars as pl

from orderest_sql.reporting.words import group_label, label

HISTORIES_TO_LIST: Final = 5


class History(NamedTuple):
    """Its shares are of all the times that the context occurred, those that ended a visit included."""

    group: str
    context: list[str]
    times: int
    state: str
    share: float
    shorter_share: float
    end_share: float


def with_endings(histories: pl.DataFrame) -> pl.DataFrame:
    """`key_histories` with `times`, `share` and `shorter_share`, which count the visits that ended there."""
    goes_on = 1 - pl.col("end_share")
    return histories.with_columns(
        times=(pl.col("context_count") / goes_on).round().cast(pl.Int64),
        share=pl.col("frequency") * goes_on,
        shorter_share=pl.col("shorter_frequency") * (1 - pl.col("shorter_end_share")),
    )


def best_histories(histories: pl.DataFrame, by: Sequence[str] = ()) -> list[History]:
    best = histories.sort("bits_saved", descending=True, maintain_order=True).head(HISTORIES_TO_LIST)
    rows = with_endings(best[:, len(by) :]).select(History._fields[1:]).rows()
    return [
        History(group_label(by, keys), [*map(label, context)], times, label(state), *shares)
        for keys, (context, times, state, *shares) in zip(best.rows(), rows, strict=True)
    ]
