"""The aggregates' macros, written from one description."""

from typing import NamedTuple

from orderest_sql.core.options import Options
from orderest_sql.engines.duckdb.aggregates.arguments import ARGUMENT_MACRO
from orderest_sql.engines.duckdb.aggregates.lines import LINE_MACROS
from orderest_sql.engines.duckdb.quoting import literal


class Aggregate(NamedTuple):
    function: str  # in functions.py
    method: str | None
    options: tuple[str, ...]  # besides gap and max_order


_LIKELIHOOD, _CHI = ("common_sample", "parameters"), ("gamma", "beta")
AGGREGATES = {
    "markov_order": Aggregate("orderest_order", "bayes", ()),
    "bic_order": Aggregate("orderest_order", "bic", _LIKELIHOOD),
    "chi_order": Aggregate("orderest_order", "chi", _CHI),
    "markov_estimate": Aggregate("orderest_estimate", None, (*_LIKELIHOOD, *_CHI)),
    "markov_scores": Aggregate("orderest_scores", None, (*_LIKELIHOOD, "alpha", "prior", *_CHI)),
}

# What the rows cannot show.
_CALL_MACRO = """
CREATE OR REPLACE MACRO orderest_call(method, state, order_by, session) AS {
    'method': method,
    'state': orderest_argument(state),
    'order_by': orderest_argument(order_by),
    'session': orderest_argument(session),
    'threads': current_setting('threads')
};
"""


def aggregate_script() -> str:
    return (
        ARGUMENT_MACRO + LINE_MACROS + _CALL_MACRO + "".join(_macro(*named) for named in AGGREGATES.items())
    )


def _macro(name: str, aggregate: Aggregate) -> str:
    """The rows go in one text or one list, in any order, so a volatile argument is computed once for each.

    The planner keeps only one of the two. Asking for a type also puts off the look-up of the function until
    the macro is called, so that an exported database can be imported where nothing is registered.
    """
    defaults = {"gap": None} | {key: getattr(Options, key) for key in ("max_order", *aggregate.options)}
    parameters = ", ".join(f"{key} := {literal(value)}" for key, value in defaults.items())
    options = ", ".join(f"'{key}': {key}" for key in defaults)
    row = "{'state': state, 'order_by': order_by, 'session': session}"
    rest = f"orderest_call({literal(aggregate.method)}, state, order_by, session), {{{options}}}"
    return f"""
        CREATE OR REPLACE MACRO {name}(state, order_by, session := NULL, {parameters}) AS
        CASE WHEN orderest_fits_lines(state, order_by, session)
            THEN {aggregate.function}(orderest_lines(state, order_by), {rest})
            ELSE {aggregate.function}(list({row}), {rest})
        END;
    """
