"""Files that have a whole session in each row: as text to split, or in a range of columns."""

from collections.abc import Sequence
from pathlib import Path
from typing import Final

import polars as pl

from orderest_sql.errors import OrderestError
from orderest_sql.files.columns import FileFrames, range_ends, with_whole_numbers
from orderest_sql.layout import column_named, is_text

_BLANKS: Final = " \t\N{NO-BREAK SPACE}"


def with_range_joined(frame: pl.LazyFrame, names: Sequence[str], path: Path) -> pl.LazyFrame:
    """If the state, which is named first, is a range, a reader gave its columns first. Make lists of them."""
    state, schema = names[0], frame.collect_schema()
    if ranges := [name for name in names[1:] if range_ends(name, schema)]:
        raise OrderestError(f"Only --state takes a range of columns. Name those of {ranges[0]!r} one by one.")
    if not (ends := range_ends(state, schema)):
        return frame
    steps = schema.names()[: schema.names().index(ends[1]) + 1]
    dtypes = {schema[name]: name for name in steps if schema[name] != pl.Null}
    for dtype, name in dtypes.items():
        if dtype.is_nested() or (len(dtypes) > 1 and not (is_text(dtype) or dtype.is_numeric())):
            raise OrderestError(f"{path}: {name!r} is {dtype}, so it is no step of {state!r}. Leave it out.")
    columns = [column_named(n).fill_nan(None) if schema[n].is_float() else column_named(n) for n in steps]
    as_text = len(dtypes) > 1 and any(map(is_text, dtypes))
    lists = pl.concat_list(column.cast(pl.String) if as_text else column for column in columns)
    kept = (column_named(name) for name in schema if name in names or name not in steps)
    return frame.select(lists.alias(state), *kept)


def without_padding(frame: pl.LazyFrame, state: str) -> pl.LazyFrame:
    """A session that is shorter than the widest ends at its last state."""
    if frame.collect_schema()[state] != pl.List:
        return frame
    lists = column_named(state)
    length = lists.list.eval(
        pl.element().is_not_null().cast(pl.Int64) * (pl.int_range(pl.len()) + 1)
    ).list.max()
    return frame.with_columns(lists.list.head(length.fill_null(0)))


def split_paths(parts: FileFrames, state: str, separator: str) -> FileFrames:
    """Cut text into lists of states. Spaces around a state go, and so do separators at the end."""
    if not isinstance(separator, str) or not separator:
        raise OrderestError(f"--split needs the text between two states, such as '>'; got {separator!r}.")
    for path, frame in parts.items():
        if (dtype := frame.collect_schema()[state]).is_nested() or dtype.is_temporal():
            raise OrderestError(f"{path}: {state!r} is {dtype}, and only text can be split. Drop --split.")
    text = column_named(state).cast(pl.String)
    _refuse_absent(parts, text, separator)
    if mark := separator.strip(" "):
        # The spaces of a last separator were trimmed with the cell.
        ending = rf"(\s*{pl.escape_regex(mark)})+\s*$"
        pieces = text.str.replace(ending, "").str.split(separator)
        lists = pieces.list.eval(pl.element().str.strip_chars(_BLANKS).replace("", None))
    else:
        pieces = text.str.split(separator).list.eval(pl.element().str.strip_chars(_BLANKS))
        lists = pieces.list.filter(pl.element() != "")
    return {path: with_whole_numbers(frame.with_columns(lists), [state]) for path, frame in parts.items()}


def _refuse_absent(parts: FileFrames, text: pl.Expr, separator: str) -> None:
    example: tuple[Path, str] | None = None
    for path, frame in parts.items():
        values = frame.select(value=text).drop_nulls()
        if values.filter(pl.col("value").str.contains(separator, literal=True)).head(1).collect().height:
            return
        if not example and (first := values.head(1).collect()).height:
            example = path, first.item()
    if example:
        raise OrderestError(
            f"{example[0]}: no row has {separator!r} to split at. The first is {example[1][:100]!r}. "
            "Pass --split with the text between two states."
        )
