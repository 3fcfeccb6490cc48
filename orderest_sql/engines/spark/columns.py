"""Spark's columns and types, as Arrow and Polars see them."""

from collections.abc import Iterable, Iterator, Mapping

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import types as st

from orderest_sql.core.analysis import Kind
from orderest_sql.errors import OrderestError

Types = dict[str, st.DataType]

_TEXT = (st.StringType, st.CharType, st.VarcharType)
_PLAIN = {
    st.NullType: pa.null(),
    st.BooleanType: pa.bool_(),
    st.ByteType: pa.int8(),
    st.ShortType: pa.int16(),
    st.IntegerType: pa.int32(),
    st.LongType: pa.int64(),
    st.FloatType: pa.float32(),
    st.DoubleType: pa.float64(),
    **dict.fromkeys(_TEXT, pa.string()),
    st.BinaryType: pa.binary(),
    st.DateType: pa.date32(),
    **({st.TimeType: pa.time64("ns")} if hasattr(st, "TimeType") else {}),  # from Spark 4.1
    # Not the session's zone, which plays no part in elapsed time and may be spelt as only Java spells it.
    st.TimestampType: pa.timestamp("us", "UTC"),
    st.TimestampNTZType: pa.timestamp("us"),
    st.DayTimeIntervalType: pa.duration("us"),
}


def arrow_schema(types: Mapping[str, st.DataType]) -> pa.Schema:
    """Refuses the types that we cannot compare."""

    def convert(name: str, kind: st.DataType) -> pa.DataType:
        if isinstance(kind, st.ArrayType):
            return pa.list_(convert(name, kind.elementType))
        if isinstance(kind, st.DecimalType):
            return pa.decimal128(kind.precision, kind.scale)
        if type(kind) not in _PLAIN:
            raise OrderestError(
                f"Column {name!r} is {types[name].simpleString()}, but text, a number or a time is needed. "
                "Select a field of it, or cast it first."
            )
        return _PLAIN[type(kind)]

    return pa.schema({name: convert(name, kind) for name, kind in types.items()})


def to_arrow(frame: DataFrame) -> pa.Table:
    """`frame.toArrow()`, which Spark 3.5 lacks. There each batch comes to the driver as one value."""
    if hasattr(type(frame), "toArrow"):
        return frame.toArrow()
    schema = arrow_schema({field.name: field.dataType for field in frame.schema})

    def packed(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            yield pa.record_batch(
                {"batch": [batch.rename_columns(schema.names).cast(schema).serialize().to_pybytes()]}
            )

    plain_names = (f"c{place}" for place in range(len(schema)))  # Spark would parse the caller's
    rows = frame.toDF(*plain_names).mapInArrow(packed, "batch binary").collect()
    return pa.Table.from_batches(
        [pa.ipc.read_record_batch(pa.py_buffer(row[0]), schema) for row in rows], schema
    )


def bytewise(kind: st.DataType) -> st.DataType:
    """Text travels as bytes: a collation would merge values that differ, and Spark allows invalid UTF-8."""
    if isinstance(kind, st.ArrayType):
        return st.ArrayType(bytewise(kind.elementType))
    return st.BinaryType() if isinstance(kind, _TEXT) else kind


def value_types(kinds: Mapping[str, Kind], state: st.DataType | None = None) -> Types:
    """The types of an analysis's own columns, given that of the states if it names any."""
    state = state or st.NullType()
    types = {
        Kind.ORDER: st.IntegerType(),
        Kind.COUNT: st.LongType(),
        Kind.REAL: st.DoubleType(),
        Kind.FLAG: st.BooleanType(),
        Kind.STATUS: st.StringType(),
        Kind.STATE: state,
        Kind.CONTEXT: st.ArrayType(state),
    }
    return {name: types[kind] for name, kind in kinds.items()}
