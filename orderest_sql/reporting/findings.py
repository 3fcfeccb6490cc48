"""Running the analyses behind the decision and the page, and keeping only what they show."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Final, NamedTuple

import numpy as np
import polars as pl

from orderest_sql import api
from orderest_sql.core.estimators.model.recommend import EachOrder
from orderest_sql.core.estimators.order_mix import OrderMix
from orderest_sql.core.options import Options
from orderest_sql.layout import Layout
from orderest_sql.models import recommend_order
from orderest_sql.reporting.histories import HISTORIES_TO_LIST, best_histories
from orderest_sql.reporting.sessions import unusual_sessions
from orderest_sql.reporting.survey import Survey
from orderest_sql.reporting.words import label

LONG: Final = OrderMix.min_events

# Beyond these numbers of events a sample is taken, so that a large table costs little more than its reading.
_POOLED_EVENTS: Final = 5_000_000
_GROUPED_EVENTS: Final = 1_000_000
_LEAST_THINNING: Final = 5  # pooled, an event costs several times what it does in its own group

_LEAST_OWN_GAIN: Final = 0.05
_NEARLY_ALL: Final = 0.95
_GROUPS_TO_LIST: Final = 20
_HISTORIES_TO_SEARCH: Final = 10_000


class Answer(NamedTuple):
    """One group's estimate."""

    n_events: int
    n_states: int
    best_order: int | None
    probability: float | None
    status: str
    at_least: int | None


class Forecast(NamedTuple):
    """One group's `useful_order`, and how each order does on transitions that it was not fitted to."""

    order: int
    bits: list[float]
    accuracy: list[float]

    @property
    def gain(self) -> float:
        return 1 - self.bits[self.order] / self.bits[1] if self.bits[1] else 0.0


class Groups(NamedTuple):
    """What the groups show one by one."""

    n_groups: int
    median_events: int
    statuses: dict[str, int]  # of all or of a sample, commonest first
    at_least: list[int]  # by k, how many of those show k steps or more: of the long ones, if there are any
    own_gain: float | None = None  # of a model for each over one for all, where it is worth a mention


@dataclass(frozen=True)
class Findings:
    layout: Layout
    max_order: int
    n_events: int
    n_tied: int
    n_skipped: int
    answer: Answer  # for all groups pooled
    forecast: Forecast | None  # None with too few transitions
    n_sampled: int | None = None  # the events behind those two, if they are a sample
    groups: Groups | None = None  # None with fewer than two


def find(survey: Survey, max_order: int, estimates: pl.DataFrame | None = None) -> tuple[Findings, Survey]:
    """The findings and the pooled events behind them. `estimates` are of all groups."""
    sizes = survey.sizes
    whole = survey.pooled if sizes.height > 1 else survey
    pooled, answers = whole, estimates
    if (n_events := int(sizes["n_events"].sum())) > _POOLED_EVENTS:
        pooled = whole.sample(min(_POOLED_EVENTS, n_events // _LEAST_THINNING))
    if answers is None or sizes.height > 1:
        answers = pooled.run(api.estimate_order, methods="bayes", max_order=max_order)
    forecast, groups = next(iter(_forecasts(pooled, max_order)), None), None
    if sizes.height > 1:
        median = int(sizes.select(pl.col("n_events").median()).item())
        groups = Groups(sizes.height, median, {}, [], _own_gain(survey, forecast, max_order))
        if estimates is not None:
            groups = _with_estimates(groups, estimates, max_order)
    findings = Findings(
        survey.layout,
        max_order,
        **sizes.select("n_events", "n_tied", "n_skipped").sum().row(0, named=True),
        answer=next(iter(_answers(answers)), Answer(0, 0, None, None, "too_short", None)),
        forecast=forecast,
        n_sampled=None if pooled is whole else pooled.sizes["n_events"].item(),
        groups=groups,
    )
    return findings, pooled


def find_for_page(survey: Survey, max_order: int) -> tuple[Findings, dict[str, Any]]:
    """The findings, and the lists that only the page has room for."""
    by, n_groups = survey.layout.by, survey.sizes.height
    if n_groups <= 1:
        return _all_together(survey, max_order)
    some = survey.sample(_GROUPED_EVENTS)
    with some.meanwhile(lambda: _one_by_one(survey, some, max_order)) as result:
        findings, lists = _all_together(survey, max_order)
        estimates, group_lists = result()
    assert findings.groups
    if findings.groups.own_gain:
        own = some.run(api.key_histories, max_order=max_order, top=max(1, HISTORIES_TO_LIST // n_groups))
        lists["own_histories"] = best_histories(_sorted(own, by), by)
    groups = _with_estimates(findings.groups, estimates, max_order)
    return replace(findings, groups=groups), lists | group_lists


def _one_by_one(survey: Survey, some: Survey, max_order: int) -> tuple[pl.DataFrame, dict[str, Any]]:
    """The estimates of `some` of the groups, and a list of few groups or the mix of many."""
    by = survey.layout.by
    estimates = some.run(api.estimate_order, methods="bayes", max_order=max_order, borrow=True)
    lists: dict[str, Any] = {"n_grouped": None if some is survey else estimates["n_events"].sum()}
    if survey.sizes.height <= _GROUPS_TO_LIST:
        sizes = _sorted(survey.sizes, by)
        names = [", ".join(map(label, row[: len(by)])) for row in sizes.rows()]
        each = names, sizes["n_events"], _answers(_sorted(estimates, by)), _forecasts(some, max_order)
        lists["listed"] = list(zip(*each, strict=True))
    else:
        long = some.only(estimates["n_events"] >= LONG)  # the mix would score the others, then drop them
        lists["mix"] = long.run(api.order_mix, max_order=max_order).sort("k").rows(named=True)
    return estimates, lists


def _all_together(survey: Survey, max_order: int) -> tuple[Findings, dict[str, Any]]:
    findings, pooled = find(survey, max_order)
    lists = dict[str, Any](n_grouped=None, mix=[], listed=[], own_histories=[])
    deepest = min(max_order, max(2, findings.forecast.order if findings.forecast else 0))
    histories = pooled.run(api.key_histories, max_order=deepest, top=_HISTORIES_TO_SEARCH)
    # Single steps save the most bits, and would crowd out the histories that show memory.
    lists["last_steps"] = best_histories(histories.filter(pl.col("k") == 1))
    lists["longer_histories"] = best_histories(histories.filter(pl.col("k") > 1))
    lists["unusual"] = findings.forecast and unusual_sessions(survey.pooled, max(1, findings.forecast.order))
    return findings, lists


def _forecasts(survey: Survey, max_order: int) -> list[Forecast | None]:
    rows = _sorted(survey.analyse(EachOrder(Options(max_order))), survey.layout.by)
    each = rows.select("useful_order", "bits", "accuracy").iter_slices(max_order + 1)
    return [
        None if order[0] is None else Forecast(order[0], [*bits], [*right]) for order, bits, right in each
    ]


def _with_estimates(groups: Groups, estimates: pl.DataFrame, max_order: int) -> Groups:
    statuses = estimates.group_by("status").len().sort("len", "status", descending=[True, False])
    is_long = pl.col("n_events") >= LONG
    shown = estimates.filter(is_long | ~is_long.any())["at_least"].fill_null(0)
    at_least = [int((shown >= k).sum()) for k in range(max_order + 1)]
    return groups._replace(statuses=dict(statuses.rows()), at_least=at_least)


def _own_gain(survey: Survey, pooled: Forecast | None, max_order: int) -> float | None:
    """Only for groups that repeat their states. A group's own model is told which states those are."""
    sizes, by = survey.sizes, survey.layout.by
    is_ample = (pl.col("n_events") > LONG * pl.col("n_states")).cast(pl.Int64)
    pooled_bits = pooled.bits[pooled.order] if pooled else 0
    if not pooled_bits or sizes.select(is_ample.dot("n_events") / pl.sum("n_events")).item() < _NEARLY_ALL:
        return None
    some = survey.sample(_GROUPED_EVENTS)
    bits = _sorted(some.run(recommend_order, max_order=max_order), by)["bits"].fill_null(pooled_bits)
    gain = 1 - np.average(bits, weights=_sorted(some.sizes, by)["n_events"]) / pooled_bits
    return float(gain) if gain >= _LEAST_OWN_GAIN else None


def _sorted(result: pl.DataFrame, by: Sequence[str]) -> pl.DataFrame:
    """Spark's groups come in any order."""
    return result.sort(pl.nth(range(len(by))), nulls_last=True, maintain_order=True) if by else result


def _answers(estimates: pl.DataFrame) -> list[Answer]:
    return [Answer(*row) for row in estimates.select(Answer._fields).rows()]
