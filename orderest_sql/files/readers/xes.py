"""XES logs, through the standard library's streaming parser, which fetches nothing that a file names.

Columns are named as in pm4py: an event's attributes by their keys, and its trace's as "case:" and the key.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Final
from xml.parsers import expat

import polars as pl

from orderest_sql.errors import OrderestError
from orderest_sql.files.columns import THE_REST, find_column, folded, stored_names, with_whole_numbers
from orderest_sql.files.scratch import Scratch, unpacked
from orderest_sql.files.source import Files
from orderest_sql.layout import column_named

_EVENTS_IN_BATCH: Final = 100_000

Attributes = dict[str, str | None]


class _Log:
    """Gathers the wanted attributes of each event, and puts them on disk a batch at a time."""

    def __init__(self, names: Sequence[str], scratch: Scratch) -> None:
        self.scratch = scratch
        self.folded_names = set(map(folded, names))
        self.is_wanted: dict[str, bool] = {}  # by every key seen
        self.open_tags: list[str] = []
        self.trace: Attributes = {}
        self.trace_events: list[Attributes] = []
        self.events: list[Attributes] = []
        self.batches: list[pl.LazyFrame] = []

    def start(self, name: str, attributes: dict[str, str]) -> None:
        tag, parent = name.rpartition(":")[2], self.open_tags[-1] if self.open_tags else None
        self.open_tags.append(tag)
        if tag == "event":
            self.trace_events.append({})
        elif parent in ("event", "trace") and "key" in attributes:
            key = attributes["key"] if parent == "event" else "case:" + attributes["key"]
            if key not in self.is_wanted:
                self.is_wanted[key] = bool({folded(key), folded(THE_REST)} & self.folded_names)
            if self.is_wanted[key]:
                (self.trace_events[-1] if parent == "event" else self.trace)[key] = attributes.get("value")

    def end(self, name: str) -> None:
        self.open_tags.pop()
        if len(self.open_tags) == 1:  # a trace, whose attributes may follow its events, or an event in none
            self.events += [self.trace | event for event in self.trace_events]
            self.trace, self.trace_events = {}, []
        if len(self.events) >= _EVENTS_IN_BATCH or not self.open_tags:
            keys = [key for key, is_wanted in self.is_wanted.items() if is_wanted]
            columns = [pl.Series(key, [event.get(key) for event in self.events], pl.String) for key in keys]
            # The numbers keep the rows of a batch that has none of the attributes.
            numbers = pl.Series("", range(len(self.events)), pl.Int64)
            self.batches.append(self.scratch.keep(pl.LazyFrame([numbers, *columns])))
            self.events = []


def read_xes(path: Path, names: Sequence[str], files: Files, scratch: Scratch) -> pl.LazyFrame:
    log, parser = _Log(names, scratch), expat.ParserCreate()
    parser.StartElementHandler, parser.EndElementHandler = log.start, log.end
    try:
        with unpacked(path) as data:
            parser.ParseFile(data)
    except (expat.ExpatError, ValueError, LookupError) as error:  # the last two are of an encoding
        raise OrderestError(f"Cannot read {path} as XES: {error}. Mend it or export it again.") from error
    header = list(log.is_wanted)
    keys = {name: header[find_column(name, header, path)] for name in stored_names(names, header, path)}
    events = pl.concat(log.batches, how="diagonal")
    text = {name: column_named(key).str.normalize("NFC").replace("", None) for name, key in keys.items()}
    return with_whole_numbers(events.select(**text), keys)
