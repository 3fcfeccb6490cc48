"""Block counts as DuckDB window queries. The SQL itself is in the `sql` folder, one macro a file."""

import functools
import itertools
import re
from importlib import resources

import duckdb

from orderest_sql.core.estimators.model.rows import MODEL
from orderest_sql.core.options import HIGHEST_ORDER, Options
from orderest_sql.layout import (
    CLOCK,
    CLOCK_IN_UNITS,
    DURATION_HELP,
    DURATION_PART,
    DURATION_UNITS,
    Duration,
    Layout,
)
from orderest_sql.pipeline.count_columns import BLOCK, FREQUENCIES, HALVES
from orderest_sql.pipeline.model_table import PREDICTION, ROUNDING, TOP, USE_WHOLE_MODEL

Relation = duckdb.DuckDBPyRelation

SOURCE = "markov_events"
_results = itertools.count()


# What the SQL files write as @name, so that it is defined once.
_CONSTANTS = {
    "max_order": Options.max_order,
    "highest_order": HIGHEST_ORDER,
    "block": list(BLOCK),
    "halves": list(HALVES),
    "frequencies": list(FREQUENCIES),
    "model": list(MODEL),
    "prediction": list(PREDICTION),
    "top": TOP,
    "rounding": ROUNDING,
    "use_whole_model": USE_WHOLE_MODEL,
    "duration_part": DURATION_PART,
    "duration_units": DURATION_UNITS,
    "duration_help": DURATION_HELP,
    "clock": CLOCK,
    "clock_in_units": CLOCK_IN_UNITS,
}


def macro_script() -> str:
    """The statements that define the table macros. Files' names sort helpers first."""
    files = sorted((resources.files(__package__) / "sql").iterdir(), key=lambda file: file.name)
    script = "\n".join(file.read_text(encoding="utf-8") for file in files if file.name.endswith(".sql"))
    return re.sub(r"@(\w+)", lambda name: str(_CONSTANTS[name[1]]), script)


def as_temporary(script: str) -> str:
    return script.replace("OR REPLACE MACRO", "OR REPLACE TEMP MACRO")


def block_counts(relation: Relation, layout: Layout, max_order: int, halves: bool) -> Relation:
    measures = ("count", *HALVES) if halves else ("count",)
    return _counts(relation, layout, max_order, measures)


def conditional_frequencies(relation: Relation, layout: Layout, max_order: int) -> Relation:
    return _counts(relation, layout, max_order, ("count", *FREQUENCIES))


def _counts(relation: Relation, layout: Layout, max_order: int, measures: tuple[str, ...]) -> Relation:
    counts = relation.query(SOURCE, query_text("markov_counts_sql", (SOURCE,), layout, max_order, measures))
    assert counts is not None
    return counts.set_alias(f"markov_counts_{next(_results)}")  # Relations with one alias cannot be joined.


@functools.lru_cache
def query_text(macro: str, tables: tuple[str, ...], layout: Layout, *options: int | tuple[str, ...]) -> str:
    """Have a macro write its query on a connection of our own, leaving the caller's as it was."""
    gap = f"{layout.gap.nanoseconds}ns" if isinstance(layout.gap, Duration) else layout.gap
    arguments = [*tables, layout.state, layout.order_by, layout.by, layout.session, gap, *options]
    places = ", ".join("?::VARCHAR[]" if isinstance(value, tuple) else "?" for value in arguments)
    with duckdb.connect(config={"threads": 1}) as con:
        con.execute(macro_script())
        values = [list(value) if isinstance(value, tuple) else value for value in arguments]
        return str(con.execute(f"SELECT {macro}({places})", values).fetchall()[0][0])
