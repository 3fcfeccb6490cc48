"""Arrow tables and pandas frames, which visit Polars and go home with their keys' own types."""

from collections.abc import Sequence
from typing import Any

import polars as pl
import pyarrow as pa

from orderest_sql.engines.polars.tables import FrameTable
from orderest_sql.errors import OrderestError
from orderest_sql.layout import present_columns
from orderest_sql.pipeline.arrow import to_frame


class ArrowTable(FrameTable):
    def __init__(self, table: pa.Table, wanted: Sequence[str]) -> None:
        # Only the columns that the call names are converted, since others may not convert.
        self.arrow = table.select(present_columns(table.column_names, wanted))
        super().__init__(to_frame(self.arrow))
        self.schema = dict.fromkeys(table.column_names, pl.Null()) | dict(self.schema)

    def _in_kind(self, result: pl.DataFrame, by: Sequence[str]) -> Any:
        table = result.to_arrow()
        for place, name in enumerate(by):
            kind = self.arrow.schema.field(name).type
            column = table.column(place)
            if pa.types.is_dictionary(kind):
                column = column.cast(kind.value_type).dictionary_encode()
            elif isinstance(kind, pa.BaseExtensionType):
                column = column.cast(kind.storage_type)
            if not pa.types.is_interval(kind):
                table = table.set_column(place, table.column_names[place], column.cast(kind))
        return table


class PandasTable(ArrowTable):
    def __init__(self, frame: Any, wanted: Sequence[str]) -> None:
        # A named index counts as a column.
        levels = [name for name in frame.index.names if name in wanted and name not in frame.columns]
        frame = frame.reset_index(levels) if levels else frame
        columns = {name: from_pandas(frame[name]) for name in present_columns(list(frame.columns), wanted)}
        super().__init__(pa.table(columns), wanted)
        self.schema = dict.fromkeys(
            (name for name in frame.columns if isinstance(name, str)), pl.Null()
        ) | dict(self.schema)
        self.dtypes = frame.dtypes

    def _in_kind(self, result: pl.DataFrame, by: Sequence[str]) -> Any:
        import pandas as pd

        table = super()._in_kind(result, by)
        # An order can be null, and NumPy's integers would turn into floats.
        frame = table.to_pandas(types_mapper={pa.int32(): pd.Int32Dtype()}.get)
        for place, name in enumerate(by):
            # Arrow-backed keys tell NaN from null, which a trip through NumPy would not.
            mapper = pd.ArrowDtype if isinstance(self.dtypes[name], pd.ArrowDtype) else None
            keys = table.column(place).to_pandas(integer_object_nulls=True, types_mapper=mapper)
            if _is_binned(self.dtypes[name]):
                bins = self.dtypes[name].categories
                keys = keys.astype(object).map(dict(zip(map(str, bins), bins, strict=True)))
            frame.isetitem(place, keys.astype(self.dtypes[name]))
        return frame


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
