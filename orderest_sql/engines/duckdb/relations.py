"""DuckDB relations as tables. DuckDB counts natively; for estimates its columns come to the core as Arrow."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import count
from typing import cast

import duckdb
import polars as pl
import pyarrow as pa

from orderest_sql.core.analysis import Analysis, Kind
from orderest_sql.core.estimators.order_mix import OrderMix
from orderest_sql.engines.duckdb import counts
from orderest_sql.engines.duckdb.quoting import quote_name
from orderest_sql.engines.duckdb.values import TRAVEL_AS
from orderest_sql.errors import OrderestError
from orderest_sql.layout import Layout, free_name
from orderest_sql.pipeline.arrow import to_frame
from orderest_sql.pipeline.borrowing import informed
from orderest_sql.pipeline.model_table import Model, prediction_keys
from orderest_sql.pipeline.results import mix_frame
from orderest_sql.pipeline.sessions import Cut
from orderest_sql.pipeline.stored import counts_columns
from orderest_sql.pipeline.streams import analyse_counts_stream, analyse_stream, cut_stream

Relation = duckdb.DuckDBPyRelation

_results = count()
_PASSED = "orderest_result_7f3a9c1e"


class RelationTable:
    def __init__(self, relation: Relation, wanted: Sequence[str]) -> None:
        self.relation = relation
        self.types = dict(zip(relation.columns, relation.types, strict=True))
        self.wanted = [name for name in wanted if name in self.types]

    @cached_property
    def schema(self) -> Mapping[str, pl.DataType]:
        empty = self._frame(self._select(self.wanted).limit(0).to_arrow_table()).schema if self.wanted else {}
        return dict.fromkeys(self.types, pl.Null()) | dict(empty)

    def unlisted(self, layout: Layout) -> "RelationTable":
        state, number, step = map(quote_name, (layout.state, layout.list_number, layout.list_step))
        rows = self.relation.select(f"*, row_number() OVER () - 1 AS {number}").select(
            f"* REPLACE (unnest({state}) AS {state}), unnest(range(len({state})))::INTEGER AS {step}"
        )
        return RelationTable(rows, [*self.wanted, layout.list_number, layout.list_step])

    def analyse(self, layout: Layout, analysis: Analysis) -> Relation:
        state = str(self.types[layout.state])
        casts = {Kind.STATE: state, Kind.CONTEXT: f"{state}[]"}
        types = [casts.get(kind) for kind in analysis.schema.values()]
        return self._in_kind(self._analyse(layout, analysis), layout.by, types)

    def order_mix(self, layout: Layout, mix: OrderMix) -> Relation:
        return self._in_kind(mix_frame(mix, self._analyse(layout, mix.per_group)), ())

    def analyse_counts(self, by: Sequence[str], analysis: Analysis, max_order: int) -> Relation:
        batches = self._batches(counts_columns(self.schema, by))
        return self._in_kind(
            analyse_counts_stream(batches, by, analysis, max_order, self._setting("threads")), by
        )

    def block_counts(self, layout: Layout, max_order: int, halves: bool) -> Relation:
        return counts.block_counts(*self._numbered(layout), max_order, halves)

    def conditional_frequencies(self, layout: Layout, max_order: int) -> Relation:
        return counts.conditional_frequencies(*self._numbered(layout), max_order)

    def surprise(self, layout: Layout, model: Model) -> Relation:
        events, numbered = self._numbered(layout)
        scored = self._with_model(events, "markov_surprise_sql", numbered, model)
        return (
            scored.select(f"* EXCLUDE ({quote_name(numbered.order_by[-1])})") if layout.row_order else scored
        )

    def predict_next(self, layout: Layout, model: Model, top: int) -> Relation:
        events, layout = self._numbered(layout)
        return self._with_model(
            events, "markov_prediction_sql", layout, model, tuple(prediction_keys(layout)), top
        )

    def _with_model(
        self, events: Relation, macro: str, layout: Layout, model: Model, *options: int | tuple[str, ...]
    ) -> Relation:
        text = counts.query_text(macro, (counts.SOURCE, _PASSED), layout, max(1, model.tree.depth), *options)
        names = [*model.keys, *model.rows.columns[len(model.keys) :]]
        return _query_with(events, text, model.rows.to_arrow().rename_columns(names))

    def _numbered(self, layout: Layout) -> tuple[Relation, Layout]:
        """A relation has no rowid, so for ROW_ORDER its rows are numbered."""
        self._check_row_order(layout)
        if not layout.row_order:
            return self.relation, layout
        name = free_name("row", self.types)
        numbered = replace(layout, order_by=(*layout.order_by, name), row_order=False)
        return self.relation.select(f"*, row_number() OVER () AS {quote_name(name)}"), numbered

    def collect(self, names: Sequence[str]) -> pl.DataFrame:
        return to_frame(self.relation.select(", ".join(map(quote_name, names))).to_arrow_table())

    def scan(self) -> None:
        return None

    def cut(self, layout: Layout) -> Cut:
        self._check_row_order(layout)
        # These results never go home to be cast back, and people read a UUID as text.
        columns = (
            f"{quote_name(name)}{'::VARCHAR' * (self.types[name].id == 'uuid')} AS {quote_name(name)}"
            for name in layout.columns
        )
        readable = RelationTable(self.relation.select(", ".join(columns)), layout.columns)
        return cut_stream(readable._batches(layout.columns), layout, self._setting("threads"))

    def _check_row_order(self, layout: Layout) -> None:
        if layout.row_order and not self._setting("preserve_insertion_order"):
            raise OrderestError(
                "With preserve_insertion_order off, DuckDB keeps no order of rows for ROW_ORDER to follow. "
                'Turn it on, or pass con.sql("SELECT rowid AS place, * FROM clicks") and order by "place".'
            )

    def _frame(self, table: pa.Table) -> pl.DataFrame:
        """With ENUMs as enums. DuckDB does not tell Arrow that their order is meant."""
        return pl.DataFrame(
            [
                column.alias("")
                .cast(pl.Enum(cast(list[str], dict(kind.children)["values"])))
                .alias(column.name)
                if (kind := self.types[column.name]).id == "enum"
                else column
                for column in to_frame(table)
            ]
        )

    def _analyse(self, layout: Layout, analysis: Analysis) -> pl.DataFrame:
        analysis = informed(analysis, lambda first: self._analyse(layout, first), self._setting("threads"))
        self._check_row_order(layout)
        return analyse_stream(self._batches(layout.columns), layout, analysis, self._setting("threads"))

    def _batches(self, names: Sequence[str]) -> Iterator[pl.DataFrame]:
        with self._select(names).to_arrow_reader() as reader:
            yield self._frame(reader.schema.empty_table())
            for batch in reader:
                yield self._frame(pa.table(batch))

    def _select(self, names: Sequence[str]) -> Relation:
        def column(name: str) -> str:
            quoted, kind = quote_name(name), str(self.types[name])
            travelling = TRAVEL_AS.get(kind.removesuffix("[]"))
            if travelling and kind.endswith("[]"):
                return f"list_transform({quoted}, lambda x: {travelling.format('x')}) AS {quoted}"
            return f"{travelling.format(quoted)} AS {quoted}" if travelling else quoted

        return self.relation.select(", ".join(map(column, names)))

    def _setting(self, name: str) -> int:
        setting = self.relation.query("orderest_events", f"SELECT current_setting('{name}')")
        assert setting is not None
        return int(setting.fetchall()[0][0])

    def _in_kind(self, result: pl.DataFrame, by: Sequence[str], types: Sequence[str | None] = ()) -> Relation:
        """The result on the relation's own connection, with the types that Arrow dropped."""
        casts = dict(enumerate([*(str(self.types[name]) for name in by), *types]))
        columns = ", ".join(
            f"#{place + 1}{f'::{casts[place]}' if casts.get(place) else ''} AS {quote_name(name)}"
            for place, name in enumerate(result.columns)
        )
        return _query_with(self.relation, f"SELECT {columns} FROM {_PASSED}", result.to_arrow())


def _query_with(relation: Relation, text: str, orderest_result_7f3a9c1e: pa.Table) -> Relation:
    """A query of the relation and a table of ours.

    A relation does not give out its connection, so DuckDB has to find the table by the name of its variable.
    One of the same name in the database would be read in its place.
    """
    try:
        result = relation.query(counts.SOURCE, text)
    except duckdb.CatalogException as error:
        raise OrderestError(
            "This connection may not read Python objects (python_enable_replacements or "
            "enable_external_access is off), so it cannot take the result or a model. "
            "Pass relation.pl(), or use the SQL aggregates and macros."
        ) from error
    assert result is not None
    return result.set_alias(f"orderest_{next(_results)}")
