"""JSON Lines, or one JSON array, through DuckDB. Values are read as text, so no type is guessed.

Polars' `scan_ndjson` is twice as quick on flat records, but 1.4 times slower on GA4's. It also refuses
arrays, and turns half an emoji into another character. DuckDB's `read_json` guesses types from a sample.
"""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Final, NamedTuple

import polars as pl

from orderest_sql.errors import OrderestError
from orderest_sql.files.columns import (
    PARAMETER_VALUES,
    find_column,
    folded,
    range_ends,
    stored_names,
    unknown_column,
    with_whole_numbers,
)
from orderest_sql.files.scratch import Scratch
from orderest_sql.files.source import Files

_SAMPLE_RECORDS: Final = 200
_RECORDS: Final = "read_json_objects($path, format = 'auto')"


class AbsentField(Exception):
    """No record of a file has some field. Exports omit nulls, so other files of the set may have it."""

    def __init__(self, errors: dict[str, OrderestError], rest: pl.LazyFrame) -> None:
        self.errors, self.rest = errors, rest


class _Field(NamedTuple):
    keys: tuple[str, ...]
    parameter: str | None = None
    """The key to look up, if `keys` lead to a list of {key, value}."""

    @property
    def name(self) -> str:
        return ".".join(self.keys if self.parameter is None else [*self.keys, self.parameter])

    @property
    def pointer(self) -> str:
        return "".join("/" + key.replace("~", "~0").replace("/", "~1") for key in self.keys)


def read_json_lines(path: Path, names: Sequence[str], files: Files, scratch: Scratch) -> pl.LazyFrame:
    import duckdb

    needed = names
    with scratch.plain_text(path, files.encoding) as text:
        try:
            seen = _sample_fields(text, scratch)
            known = [field.name for field in seen]
            if range_ends(names[0], known):
                raise OrderestError(
                    f"{path} is JSON, whose fields have no order, so it has no range {names[0]!r}. "
                    "Save it as CSV or Parquet, or put each record's states in one list."
                )
            names = stored_names(names, known, path)
            frame = _extract(text, [_resolve(name, seen, path) for name in names], scratch)
        except duckdb.InvalidInputException as error:
            _refuse_bad_line(text, path)
            detail = str(error).splitlines()[0].rpartition(f'{text}",')[2].strip()
            raise OrderestError(f"{path} is not valid JSON: {detail} Mend it or export it again.") from error

    # A value's first character tells its JSON type.
    starts = frame.select(pl.col("^start_.*$").drop_nulls().unique().implode()).collect().row(0)
    columns, unquoted = {}, []
    for index, (name, found) in enumerate(zip(names, starts, strict=True)):
        characters = {character for start in found for character in start.removeprefix("[")}
        if {"{", "["} & characters:
            if name not in needed:
                continue
            raise OrderestError(
                f"{path}: {name!r} holds objects or lists of lists, but plain values are needed. "
                f"Name a field of it, as in '{name}.field'."
            )
        columns[name] = value = pl.col(f"value_{index}")
        if any(start.startswith("[") for start in found):
            # R writes a list of one as the bare value.
            columns[name] = pl.coalesce(f"list_{index}", pl.when(value.is_not_null()).then(pl.list(value)))
        if '"' not in characters:
            unquoted.append(name)
    frame = with_whole_numbers(frame.select(**columns), unquoted)
    if absent := [name for name, found in zip(names, starts, strict=True) if not found and name in needed]:
        raise AbsentField({name: unknown_column(name, known, path) for name in absent}, frame)
    return frame


def _refuse_bad_line(text: Path, path: Path) -> None:
    """DuckDB's own count of lines is only close, and it does not show the line."""
    with text.open(encoding="utf-8") as file:
        for number, line in enumerate(map(str.strip, file), start=1):
            if number == 1 and (line == "{" or line.startswith("[")):
                return  # one document over many lines
            try:
                # Encoding finds half an emoji, which Python would let pass.
                json.dumps(json.loads(line or "{}"), ensure_ascii=False).encode()
            except ValueError as error:
                raise OrderestError(
                    f"{path}: line {number} is not valid JSON: {line[:200]!r}. Mend or remove it."
                ) from error


def _sample_fields(text: Path, scratch: Scratch) -> list[_Field]:
    """The fields of the first records, so that names can match loosely and an error can list them."""
    query = f"SELECT json(json) FROM {_RECORDS} WHERE json IS NOT NULL LIMIT {_SAMPLE_RECORDS}"
    records = scratch.duckdb.execute(query, {"path": str(text)}).fetchall()
    return list(dict.fromkeys(field for (record,) in records for field in _fields(json.loads(record), ())))


def _fields(value: Any, keys: tuple[str, ...]) -> Iterator[_Field]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _fields(inner, (*keys, key))
    elif isinstance(value, list) and value and all(isinstance(v, dict) and "key" in v for v in value):
        yield from (_Field(keys, str(entry["key"])) for entry in value)
    else:
        yield _Field(keys)


def _resolve(name: str, seen: list[_Field], path: Path) -> _Field:
    if any(folded(field.name) == folded(name) for field in seen):
        return seen[find_column(name, [field.name for field in seen], path)]
    # The field may first appear further down.
    parent, _, key = name.rpartition(".")
    if any(field.parameter is not None and ".".join(field.keys) == parent for field in seen):
        return _Field(tuple(parent.split(".")), key)
    return _Field(tuple(name.split(".")))


def _extract(text: Path, fields: list[_Field], scratch: Scratch) -> pl.LazyFrame:
    """Each field's text as value_N or list_N, and as start_N the first characters of it and its elements."""
    parameters: dict[str, object] = {"path": str(text), "pointers": [field.pointer for field in fields]}
    found, columns = [], []
    for index, field in enumerate(fields):
        value = f"parts[{index + 1}]"
        if field.parameter is not None:
            parameters[f"key_{index}"] = field.parameter
            entries = f"json_extract({value}, '$[*]')::JSON[]"
            entry = f"list_filter({entries}, lambda entry: (entry ->> 'key') = $key_{index})[1]"
            options = [f"'/value/{kind}'" for kind in PARAMETER_VALUES]
            value = f"list_filter(json_extract({entry}, [{', '.join(options)}]), lambda v: v <> 'null')[1]"
        found.append(f"{value} AS json_{index}")
        # Python's json module writes a missing number as a bare NaN.
        plain = "nfc_normalize(nullif({}, 'NaN') ->> '$')"
        field_json = f"json_{index}"
        is_list, elements = f"starts_with({field_json}, '[')", f"json_extract({field_json}, '$[*]')"
        firsts = f"array_to_string(list_sort(list_distinct([left(v, 1) FOR v IN {elements}])), '')"
        columns += [
            f"if({is_list}, NULL, {plain.format(field_json)}) AS value_{index}",
            f"if({is_list}, [{plain.format('v')} FOR v IN {elements}], NULL) AS list_{index}",
            f"if({is_list}, '[' || coalesce({firsts}, ''), left({field_json}, 1)) AS start_{index}",
        ]
    return scratch.keep_query(
        f"""
        WITH records AS (SELECT json_extract(json, $pointers) AS parts FROM {_RECORDS}),
        found AS (SELECT {", ".join(found)} FROM records)
        SELECT {", ".join(columns)} FROM found
        """,
        **parameters,
    )
