"""The table of methods, and the two analyses that are made of them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Final, Literal, NamedTuple, TypeAlias

import numpy as np

from orderest_sql.core.analysis import Arrays, Kind, Result
from orderest_sql.core.arrays.threads import side_by_side
from orderest_sql.core.counting.batch import Batch, Measure, Source
from orderest_sql.core.estimators import bayes, chi, likelihood, ratio_test
from orderest_sql.core.estimators.bayes.borrowed import Borrowed
from orderest_sql.core.estimators.model import heldout
from orderest_sql.core.options import Options
from orderest_sql.errors import OrderestError, unknown_name


class Method(NamedTuple):
    compute: Callable[[Batch], Arrays]
    schema: Mapping[str, Kind]
    measures: tuple[Measure, ...] = ()


# One value a group.
METHODS = {
    "bayes": Method(
        bayes.best_order,
        {"best_order": Kind.ORDER, "probability": Kind.REAL, "status": Kind.STATUS, "at_least": Kind.ORDER},
        (bayes.LOG_LIKELIHOOD, bayes.VARIETY),
    ),
    "bic": Method(likelihood.bic_order, {"bic_order": Kind.ORDER}, (likelihood.FIT,)),
    "chi": Method(chi.chi_order, {"chi_order": Kind.ORDER, "chi_at_least": Kind.ORDER}),
    "aic": Method(likelihood.aic_order, {"aic_order": Kind.ORDER}, (likelihood.FIT,)),
    "dirichlet": Method(
        likelihood.dirichlet_order, {"dirichlet_order": Kind.ORDER}, (likelihood.DIRICHLET_EVIDENCE,)
    ),
}
MethodName: TypeAlias = Literal["bayes", "bic", "chi", "aic", "dirichlet"]
DEFAULT_METHODS: Final = ("bayes", "bic", "chi")

_LIKELIHOOD_SCORES = "log_likelihood n_parameters aic bic lr p_value log_evidence dirichlet_posterior"

# One value for each group and order, as [group, k].
SCORES = (
    Method(
        likelihood.likelihood_scores,
        {"n_scored": Kind.COUNT} | dict.fromkeys(_LIKELIHOOD_SCORES.split(), Kind.REAL),
        (likelihood.FIT, likelihood.DIRICHLET_EVIDENCE, ratio_test.NULL_LAW),
    ),
    Method(chi.chi_scores, {"delta": Kind.REAL, "threshold": Kind.REAL}),
    Method(bayes.posterior_scores, {"posterior": Kind.REAL}, (bayes.LOG_LIKELIHOOD, bayes.VARIETY)),
    Method(heldout.heldout_bits, {"heldout_bits": Kind.REAL}),
)

_SIZES = ("n_events", "n_states", "n_tied", "n_skipped")
_NEED_EVENTS = {"n_tied", "n_skipped", "status", "at_least"}
_NEED_COUNTS = {"chi_at_least"}


@dataclass(frozen=True)
class Estimate:
    """One row a group: its size, then the columns of each method."""

    options: Options
    methods: tuple[str, ...] = DEFAULT_METHODS
    from_counts: bool = False
    only: str | None = None  # the one column that an aggregate needs

    @property
    def schema(self) -> Mapping[str, Kind]:
        schema = dict.fromkeys(_SIZES, Kind.COUNT) | _joint_schema(METHODS[name] for name in self.methods)
        if self.only:
            return {self.only: schema[self.only]}
        absent = _NEED_EVENTS if self.from_counts else _NEED_COUNTS
        return {name: kind for name, kind in schema.items() if name not in absent}

    def __call__(self, source: Source, borrowed: Borrowed | None = None) -> Result:
        schema = self.schema
        columns = _compute(
            [METHODS[name] for name in self.methods], source, self.options, borrowed, "status" in schema
        )
        return Result({name: getattr(source, name) if name in _SIZES else columns[name] for name in schema})


@dataclass(frozen=True)
class Scores:
    """One row for each group and order: the evidence behind the estimates."""

    options: Options

    @property
    def schema(self) -> Mapping[str, Kind]:
        return {"k": Kind.ORDER} | _joint_schema(SCORES)

    def __call__(self, source: Source, borrowed: Borrowed | None = None) -> Result:
        groups, k = np.indices((len(source.n_events), self.options.max_order + 1))
        columns = {"k": k} | _compute(SCORES, source, self.options, borrowed)
        return Result({name: columns[name].ravel() for name in self.schema}, groups.ravel())


def method_names(methods: object) -> tuple[str, ...]:
    """One name or several, checked, without repeats."""
    names = list(methods) if isinstance(methods, list | tuple) else [methods]
    for name in names:
        if not isinstance(name, str) or name not in METHODS:
            raise unknown_name("method", name, METHODS)
    if not names:
        raise OrderestError(f"methods is empty. Name one or more of: {', '.join(map(repr, METHODS))}.")
    return tuple(dict.fromkeys(map(str, names)))


def _joint_schema(methods: Iterable[Method]) -> dict[str, Kind]:
    return {name: kind for method in methods for name, kind in method.schema.items()}


def _compute(
    methods: Sequence[Method],
    source: Source,
    options: Options,
    borrowed: Borrowed | None,
    with_status: bool = False,
) -> Arrays:
    def compute(some: list[Method]) -> Arrays:
        measures = [measure for method in some for measure in method.measures]
        batch = Batch(source, options, measures, with_status, borrowed)
        return {name: values for method in some for name, values in method.compute(batch).items()}

    # The methods that have measures share one pass over the block counts.
    apart = [[method] for method in methods if not method.measures]
    parts = side_by_side(compute, [[method for method in methods if method.measures], *apart])
    return {name: values for part in parts for name, values in part.items()}
