"""The estimators' options, checked when they are made."""

import math
import numbers
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, fields
from typing import Literal, TypedDict, TypeGuard

import numpy as np

from orderest_sql.errors import OrderestError, unknown_name

HIGHEST_ORDER = 32
HIGHEST_ALPHA = 1e6  # beyond it, the evidence is lost in rounding


class OptionArguments(TypedDict, total=False):
    """The `Options` other than `max_order`, as keyword arguments."""

    common_sample: bool
    parameters: Literal["full", "observed"]
    alpha: float
    prior: Sequence[float] | None
    gamma: float
    beta: float | None


@dataclass(frozen=True)
class Options:
    """The one list of options. Every interface takes its defaults from here, as `Options.max_order`."""

    max_order: int = 5
    common_sample: bool = False
    parameters: Literal["full", "observed"] = "full"
    alpha: float = 1.0
    prior: Sequence[float] | None = None
    gamma: float = 0.6
    beta: float | None = None

    @classmethod
    def parse(cls, max_order: int, others: OptionArguments) -> "Options":
        known = [field.name for field in fields(cls)]
        for name in others:
            if name not in known:
                raise unknown_name("option", name, ["by", "order_by", "session", "gap", "methods", *known])
        return cls(max_order, **others)

    def __post_init__(self) -> None:
        check_whole("max_order", self.max_order, 1, HIGHEST_ORDER)
        check_flag("common_sample", self.common_sample)
        if self.parameters not in ("full", "observed"):
            raise OrderestError(f"parameters must be 'full' or 'observed'; got {self.parameters!r}.")
        if not (_is_finite(self.alpha) and 0 < self.alpha <= HIGHEST_ALPHA):
            raise OrderestError(
                f"alpha must be a number above 0, and at most {HIGHEST_ALPHA:g}; got {self.alpha!r}."
            )
        if not (_is_finite(self.gamma) and 0 < self.gamma < 1):
            raise OrderestError(f"gamma must lie strictly between 0 and 1; got {self.gamma!r}.")
        limit = round((1 - self.gamma) / 2, 15)
        if self.beta is not None and not (_is_finite(self.beta) and 0 < self.beta < limit):
            raise OrderestError(
                f"beta must lie strictly between 0 and (1 - gamma) / 2 = {limit:g}; got {self.beta!r}."
            )
        if self.prior is not None:
            weights = (
                tuple(self.prior)
                if isinstance(self.prior, Iterable) and not isinstance(self.prior, Mapping | Set)
                else ()
            )
            valid = all(_is_finite(weight) and weight >= 0 for weight in weights)
            if len(weights) != self.max_order + 1 or not valid or not any(weights):
                raise OrderestError(
                    f"prior must list {self.max_order + 1} weights, for orders 0 to {self.max_order}, "
                    f"none negative and not all 0; got {self.prior!r}."
                )
            object.__setattr__(self, "prior", weights)
        object.__setattr__(self, "max_order", int(self.max_order))


def check_whole(name: str, value: object, low: int, high: int | None = None) -> None:
    whole = isinstance(value, int | np.integer) and not isinstance(value, bool)
    if not (whole and _is_finite(value) and low <= value <= (math.inf if high is None else high)):
        limits = f"of at least {low}" if high is None else f"from {low} to {high}"
        raise OrderestError(f"{name} must be a whole number {limits}; got {value!r}.")


def check_flag(name: str, value: object) -> None:
    if not isinstance(value, bool | np.bool_):
        raise OrderestError(f"{name} must be true or false; got {value!r}.")


def _is_finite(value: object) -> TypeGuard[float]:
    return isinstance(value, numbers.Real) and not isinstance(value, bool) and math.isfinite(value)
