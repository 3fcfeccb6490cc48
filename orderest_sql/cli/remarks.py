"""What was read, and what in it needs the user's attention."""

import polars as pl

from orderest_sql.cli.options import Events
from orderest_sql.files.source import describe
from orderest_sql.reporting.remarks import remarks_on_rows
from orderest_sql.reporting.survey import Survey
from orderest_sql.reporting.words import SHELL, counted


def what_was_read(survey: Survey, sizes: pl.DataFrame, events: Events) -> str:
    assert survey.files
    n_events = counted(int(sizes["n_events"].sum()), "event")
    if events.by:
        shape = f"in {counted(sizes.height, 'group')}"
    else:
        is_pooled = events.session or events.split or not (events.order_by or events.row_order)
        shape = "pooled into one group" if is_pooled else "as one sequence"
    kept = [f" where {' and '.join(events.where)}"] if events.where else []
    kept += [" without duplicates"] if events.drop_duplicates else []
    return f"Read {n_events} from {describe(survey.files.find())}{','.join(kept)}, {shape}."


def remarks_on(survey: Survey, sizes: pl.DataFrame, events: Events) -> list[str]:
    remarks = remarks_on_rows(survey, sizes, SHELL)
    if not any(sizes.select("n_events", "n_skipped").sum().row(0)):
        remarks.append("No row passes --where. Check its values." if events.where else "There are no rows.")
    return remarks
