"""A public function as a table macro, which gathers the events in one list and hands that to Python.

A Python function has one result type, whatever the types of the keys and states. So it answers with the
numbers of rows that hold those values, and the query looks them up in the list.
"""

import inspect
from collections.abc import Callable
from functools import cached_property
from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from orderest_sql.core.arrays.memory import offsets_of
from orderest_sql.core.arrays.numbering import first_rows
from orderest_sql.core.estimators.methods import METHODS
from orderest_sql.core.options import OptionArguments, Options
from orderest_sql.engines.duckdb.quoting import literal
from orderest_sql.engines.duckdb.values import TRAVEL_AS, to_column, to_options
from orderest_sql.pipeline.arrow import in_lists
from orderest_sql.pipeline.encoding import joint_ranks

_ROW = pl.UInt32()  # counted from 1, and DuckDB finds null at 0

# A list in each form that it might have to travel in. The planner settles the tests, so the rest are free.
_FORMS = ", ".join(
    f"if(typeof(items) = '{kind}[]', [{form.format('item')} FOR item IN items], NULL)"
    for kind, form in TRAVEL_AS.items()
)

# The `gathered` columns are c1, c2 and so on: the state, then `by`, then the rest.
QUERY_MACROS = f"CREATE OR REPLACE MACRO orderest_forms(items) AS ({_FORMS});" + (
    """
CREATE OR REPLACE MACRO orderest_query(function, source, gathered, "by", first_key, results, arguments) AS
markov_fill($query$

SELECT {keys} {results}
FROM (
    SELECT events, unnest({function}(row(events, {forms}), {arguments})) AS result
    FROM (SELECT list(struct_pack({fields})) AS events FROM {source} AS source WHERE {types_fit})
)

$query$, MAP {
    'function': function,
    'source': source,
    'arguments': markov_literal(arguments::VARCHAR) || '::' || typeof(arguments),
    'types_fit': markov_type_check_sql(gathered, first_key, NULL),
    'fields': markov_each('#', [format('c{} := {}', i, name) FOR name, i IN markov_columns(gathered)]),
    'forms': markov_each('orderest_forms([event.c# FOR event IN events])', range(1, len(gathered) + 1)),
    'keys': markov_each('#, ', [
        format('events[result.key].c{} AS {}', i + 1, markov_quote(name))
        FOR name, i IN markov_key_names("by", results)
    ], ''),
    'results': markov_each('#', [
        CASE name
            WHEN 'state' THEN 'events[result.state].c1'
            WHEN 'context' THEN '[events[step].c1 FOR step IN result.context]'
            ELSE 'result.' || name
        END || ' AS ' || name
        FOR name IN results
    ])
});
"""
)


class TableMacro:
    """`markov_<function>`, with the function's own parameters, defaults and columns."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self.__name__ = f"orderest_table_{function.__name__}"
        parameters = inspect.signature(function).parameters
        self.options = {
            name: parameter.default
            for name, parameter in parameters.items()
            if parameter.kind is parameter.KEYWORD_ONLY and name not in ("order_by", "by", "session")
        }
        if "options" in parameters:
            self.options |= {name: getattr(Options, name) for name in OptionArguments.__annotations__}
        columns = self._columns(**{"methods": list(METHODS)} if "methods" in self.options else {})
        self.has_keys = "key" in columns
        self.schema = pl.Schema({"key": _ROW} | columns)

    @cached_property
    def script(self) -> str:
        """The options reach the query as one literal and its type. A CTE would have the events copied."""
        parameters = ", ".join(f"{name} := {literal(value)}" for name, value in self.options.items())
        by, order_by = """markov_names('by', "by")""", "markov_order_names(order_by)"
        session = "markov_session_names(session, order_by)"
        return f"""
            CREATE OR REPLACE MACRO markov_{self.function.__name__}(
                events, state, order_by := NULL, "by" := NULL, session := NULL, {parameters}
            ) AS TABLE
            FROM query(markov_if_valid(state, order_by, gap, max_order, orderest_query(
                '{self.__name__}', markov_long_table(events, state, order_by),
                [state::VARCHAR] || {by} || {session} || {order_by},
                {by if self.has_keys else "[]::VARCHAR[]"}, {order_by}[1], {self._results()},
                {{
                    'state': state, 'by': {by}, 'session': {session}, 'order_by': {order_by},
                    {", ".join(f"'{name}': {name}" for name in self.options)}
                }}
            )));
        """

    def __call__(self, gathered: pa.ChunkedArray, arguments: pa.ChunkedArray) -> pa.Array:
        """The function's rows, as one list. DuckDB calls this."""
        call = to_options(arguments)
        names = [call["state"], *call["by"], *call["session"], *call["order_by"]]
        rows, *forms = gathered.flatten()
        fields = dict(zip(names, zip(pc.list_flatten(rows).flatten(), forms, strict=True), strict=True))
        events = pl.DataFrame([_arrived(name, *field) for name, field in fields.items()])
        result = self.function(events, **call)

        keys = call["by"] if self.has_keys else []
        columns = {column.name: column for column in result.get_columns()[len(keys) :]}
        if keys:
            columns["key"] = _rows_with(result.get_columns()[: len(keys)], [events[name] for name in keys])
        if "state" in columns:
            states, contexts = events[call["state"]], columns["context"]
            steps = _rows_with([contexts.explode(empty_as_null=False)], [states])
            columns["context"] = in_lists(steps, offsets_of(contexts.list.len().to_numpy()))
            columns["state"] = _rows_with([columns["state"]], [states])
        answer = pl.DataFrame(columns).match_to_schema(self.schema, missing_columns="insert")
        return answer.to_struct().implode().to_arrow()

    def _columns(self, **options: object) -> dict[str, pl.DataType]:
        """Of the result for rows' numbers by one `key`. A lazy table tells them without running anything."""
        events = pl.LazyFrame(schema=dict.fromkeys(["key", "step", "state"], _ROW))
        return dict(self.function(events, "state", by="key", order_by="step", **options).collect_schema())

    def _results(self) -> str:
        """SQL for the names of a call's columns, after the keys. Wrong methods get as far as Python."""
        if "methods" not in self.options:
            return str(self.schema.names()[1:])
        each = {method: list(self._columns(methods=method))[1:] for method in METHODS}
        asked = r"regexp_extract_all(concat(methods::VARCHAR), '\w+')"
        columns = f"flatten([(MAP {each})[method] FOR method IN {asked}])"
        return f"markov_names('methods', ['n_events'] || {columns})"


def _arrived(name: str, plain: pa.ChunkedArray, forms: pa.ChunkedArray) -> pl.Series:
    """A column as it was gathered, unless `orderest_forms` gave it another form."""
    return to_column(
        name, next((pc.list_flatten(form) for form in forms.flatten() if not form.null_count), plain)
    )


def _rows_with(values: list[pl.Series], columns: list[pl.Series]) -> pl.Series:
    """For each row of `values`, the number of a row of `columns` that equals it, or 0."""
    n_rows = len(columns[0])
    if not n_rows:
        return pl.zeros(len(values[0]), _ROW, eager=True)
    both = pl.DataFrame([pl.concat(pair, rechunk=False) for pair in zip(columns, values, strict=True)])
    codes, size = joint_ranks(both, both.columns, pl.thread_pool_size())
    return pl.Series(first_rows(codes[:n_rows], size)[codes[n_rows:]])
