"""Arrow tables and pandas frames, which visit Polars and go home with their keys' own types."""

from collections.abc import Sequence
from typing import Any

import polars as pl
import pyarrow as pa

from orderest_sql.engines.polars.tables import FrameTable
from orderest_sql.errors import OrderestError
from orderest_sql.layout import Layout, column_named, present_columns
from orderest_sql.pipeline import scoring
from orderest_sql.pipeline.arrow import to_frame
from orderest_sql.pipeline.model_table import Model


class ArrowTable(FrameTable):
    def __init__(self, table: pa.Table, wanted: Sequence[str]) -> None:
        self.given: Any = table
        # Only the columns that the call names are converted, since others may not convert.
        self.arrow = table.select(present_columns(table.column_names, wanted))
        super().__init__(to_frame(self.arrow))
        self.schema = dict.fromkeys(table.column_names, pl.Null()) | dict(self.schema)

    def surprise(self, layout: Layout, model: Model) -> Any:
        scored = scoring.surprise(self.frame, layout, model.tree).collect()
        if not layout.has_lists(to_frame(self.arrow.slice(0, 0)).schema):
            return self._with_columns(self.given, scored.select("bits"))
        # Each of the given rows is a session, and the result has a row for each of its steps.
        new = scored.select(map(column_named, [layout.state, layout.list_number, layout.list_step, "bits"]))
        return self._with_columns(self.given.take(new[layout.list_number].to_numpy()), new)

    def _with_columns(self, table: Any, columns: pl.DataFrame) -> Any:
        for name, column in zip(columns.columns, columns.to_arrow().columns, strict=True):
            place = table.schema.get_field_index(name)
            table = table.append_column(name, column) if place < 0 else table.set_column(place, name, column)
        return table

    def _in_kind(self, result: pl.DataFrame, by: Sequence[str]) -> Any:
        table = result.to_arrow()
        for place, name in self._given_keys(by):
            kind = self.arrow.schema.field(name).type
            column = table.column(place)
            if pa.types.is_dictionary(kind):
                column = column.cast(kind.value_type).dictionary_encode()
            elif isinstance(kind, pa.BaseExtensionType):
                column = column.cast(kind.storage_type)
            if not pa.types.is_interval(kind):
                table = table.set_column(place, table.column_names[place], column.cast(kind))
        return table

    def _given_keys(self, by: Sequence[str]) -> list[tuple[int, str]]:
        """The number of a list is a key too, but one that we made."""
        return [(place, name) for place, name in enumerate(by) if name in self.arrow.column_names]


class PandasTable(ArrowTable):
    def __init__(self, frame: Any, wanted: Sequence[str]) -> None:
        given = frame
        # A named index counts as a column.
        levels = [name for name in frame.index.names if name in wanted and name not in frame.columns]
        frame = frame.reset_index(levels) if levels else frame
        columns = {name: from_pandas(frame[name]) for name in present_columns(list(frame.columns), wanted)}
        super().__init__(pa.table(columns), wanted)
        self.schema = dict.fromkeys(
            (name for name in frame.columns if isinstance(name, str)), pl.Null()
        ) | dict(self.schema)
        self.dtypes, self.given = frame.dtypes, given

    def _with_columns(self, table: Any, columns: pl.DataFrame) -> Any:
        return table.assign(**{column.name: column.to_pandas().array for column in columns})

    def _in_kind(self, result: pl.DataFrame, by: Sequence[str]) -> Any:
        import pandas as pd

        table = super()._in_kind(result, by)
        table = table.cast(
            pa.schema(field.with_type(_with_signed_codes(field.type)) for field in table.schema)
        )
        # An order can be null, and NumPy's integers would turn into floats.
        # As objects, unsigned ones beyond int64 would not come back through PyArrow 21.
        nullable = {pa.int32(): pd.Int32Dtype(), pa.uint64(): pd.UInt64Dtype()}
        frame = table.to_pandas(types_mapper=nullable.get, integer_object_nulls=True)
        for place, name in self._given_keys(by):
            # Arrow-backed keys tell NaN from null, which a trip through NumPy would not.
            mapper = pd.ArrowDtype if isinstance(self.dtypes[name], pd.ArrowDtype) else None
            keys = table.column(place).to_pandas(integer_object_nulls=True, types_mapper=mapper)
            if _is_binned(self.dtypes[name]):
                bins = self.dtypes[name].categories
                keys = keys.astype(object).map(dict(zip(map(str, bins), bins, strict=True)))
            dtype = self.dtypes[name]
            if table.column(place).null_count and dtype.kind in "biu":  # a model's pooled rows have no key
                dtype = pd.Series(dtype=dtype).convert_dtypes().dtype
            frame.isetitem(place, keys.astype(dtype))
        return frame


def _with_signed_codes(kind: pa.DataType) -> pa.DataType:
    """Polars' categories have unsigned codes, which PyArrow 21 cannot take to pandas."""
    if pa.types.is_dictionary(kind) and pa.types.is_unsigned_integer(kind.index_type):
        return pa.dictionary(pa.int32(), kind.value_type, kind.ordered)
    return kind


def _is_binned(dtype: Any) -> bool:
    """Whether `pandas.cut` made it. Its bins travel as text."""
    return bool(dtype.name == "category" and dtype.categories.inferred_type == "interval")


def from_pandas(column: Any) -> pa.Array:
    if _is_binned(column.dtype):
        column = column.cat.rename_categories(str)
    try:
        return pa.array(column, from_pandas=True)
    except (pa.ArrowInvalid, pa.ArrowTypeError, OverflowError) as error:
        raise OrderestError(
            f"Column {column.name!r} mixes values of different types, or has one too large ({error}). "
            'Give it one type first, for example with .astype("string").'
        ) from error
