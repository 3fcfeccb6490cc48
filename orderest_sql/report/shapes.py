"""Remarks on a table that is not yet one of steps."""

from dataclasses import asdict, replace
from typing import Any

from orderest_sql.files import Files
from orderest_sql.inputs import open_layout
from orderest_sql.layout import Layout
from orderest_sql.pipeline.advice import on_states
from orderest_sql.pipeline.preparing import Preparation


def on_shape(events: Any, layout: Layout) -> list[str]:
    with open_layout(events, layout) as (table, layout):
        rows = table.scan()
        return [] if rows is None else on_states(rows, layout.state, isinstance(events, Files))


def unprepared(events: Any) -> Any:
    """The rows as the user has them, whose faults a remark should name."""
    return replace(events, **asdict(Preparation())) if isinstance(events, Files) else events
