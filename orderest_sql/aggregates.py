"""The estimates as aggregates: Polars expressions, and the same names in DuckDB SQL."""

from typing import TYPE_CHECKING, Literal, Unpack

import polars as pl

from orderest_sql.api import estimate_order, key_histories, order_mix, order_scores, order_tests
from orderest_sql.core.estimators.methods import Estimate, Scores
from orderest_sql.core.options import OptionArguments, Options
from orderest_sql.engines.polars.expressions import aggregate
from orderest_sql.errors import OrderestError
from orderest_sql.layout import ColumnNames, Gap, Layout, OrderBy
from orderest_sql.models import fit, recommend_order

if TYPE_CHECKING:
    import duckdb

TABLE_MACROS = (estimate_order, order_scores, order_tests, key_histories, order_mix, recommend_order, fit)
"""The functions that SQL reaches through Python. Counting and predicting are plain SQL."""


def markov_order(
    state: str,
    *,
    order_by: OrderBy = None,
    session: ColumnNames = None,
    gap: Gap = None,
    max_order: int = Options.max_order,
) -> pl.Expr:
    """The group's `best_order`, for `agg`, `select` or `over`. Arguments are as in `estimate_order`."""
    analysis = Estimate(Options(max_order), ("bayes",), only="best_order")
    return aggregate(Layout.parse(state, None, order_by, session, gap), analysis).alias("markov_order")


def bic_order(
    state: str,
    *,
    order_by: OrderBy = None,
    session: ColumnNames = None,
    gap: Gap = None,
    max_order: int = Options.max_order,
    common_sample: bool = Options.common_sample,
    parameters: Literal["full", "observed"] = Options.parameters,
) -> pl.Expr:
    """The order with the least BIC, as an expression."""
    analysis = Estimate(Options(max_order, common_sample, parameters), ("bic",), only="bic_order")
    return aggregate(Layout.parse(state, None, order_by, session, gap), analysis).alias("bic_order")


def chi_order(
    state: str,
    *,
    order_by: OrderBy = None,
    session: ColumnNames = None,
    gap: Gap = None,
    max_order: int = Options.max_order,
    gamma: float = Options.gamma,
    beta: float | None = None,
) -> pl.Expr:
    """Morvai and Weiss's χ_n, as an expression. `max_order` is accepted, but does not cap it."""
    analysis = Estimate(Options(max_order, gamma=gamma, beta=beta), ("chi",), only="chi_order")
    return aggregate(Layout.parse(state, None, order_by, session, gap), analysis).alias("chi_order")


def markov_estimate(
    state: str,
    *,
    order_by: OrderBy = None,
    session: ColumnNames = None,
    gap: Gap = None,
    max_order: int = Options.max_order,
    **options: Unpack[OptionArguments],
) -> pl.Expr:
    """A struct of `estimate_order`'s default columns. Unnest it on the frame: `struct.unnest` reruns it."""
    analysis = Estimate(Options.parse(max_order, options))
    return aggregate(Layout.parse(state, None, order_by, session, gap), analysis).alias("markov_estimate")


def markov_scores(
    state: str,
    *,
    order_by: OrderBy = None,
    session: ColumnNames = None,
    gap: Gap = None,
    max_order: int = Options.max_order,
    **options: Unpack[OptionArguments],
) -> pl.Expr:
    """A list of structs: the group's rows of `order_scores`."""
    analysis = Scores(Options.parse(max_order, options))
    return aggregate(Layout.parse(state, None, order_by, session, gap), analysis).alias("markov_scores")


def register(con: "duckdb.DuckDBPyConnection") -> None:
    """Add the aggregates and the table macros to a DuckDB connection. Calling it again is harmless.

    Nothing is written to a database file. There the macros are temporary, so register each cursor too.
    """
    import duckdb

    from orderest_sql.engines.duckdb import registration

    if not isinstance(con, duckdb.DuckDBPyConnection):
        raise OrderestError(
            f"register needs a connection, from duckdb.connect() or duckdb.default_connection(); "
            f"got {type(con).__name__}."
        )
    registration.register(con, TABLE_MACROS)
