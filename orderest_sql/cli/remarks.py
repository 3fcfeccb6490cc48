"""What was read, and what in it needs the user's attention."""

import polars as pl

from orderest_sql import Files
from orderest_sql.cli.options import Events
from orderest_sql.files.source import describe
from orderest_sql.report.remarks import remarks_on_rows
from orderest_sql.report.words import counted


def what_was_read(estimates: pl.DataFrame, events: Events, files: Files) -> str:
    n_events = counted(int(estimates["n_events"].sum()), "event")
    if events.by:
        shape = f"in {counted(estimates.height, 'group')}"
    else:
        is_pooled = events.session or events.split or not (events.order_by or events.row_order)
        shape = "pooled into one group" if is_pooled else "as one sequence"
    kept = [f" where {' and '.join(events.where)}"] if events.where else []
    kept += [" without duplicates"] if events.drop_duplicates else []
    return f"Read {n_events} from {describe(files.find())}{','.join(kept)}, {shape}."


def remarks_on(estimates: pl.DataFrame, events: Events, files: Files) -> list[str]:
    remarks = remarks_on_rows(estimates, files, events.layout)
    if not any(estimates.select("n_events", "n_skipped").sum().row(0)):
        remarks.append("No row passes --where. Check its values." if events.where else "There are no rows.")
    if not events.by and "status" in estimates.columns and (estimates["status"] == "mixed").any():
        remarks.append(
            "The result is mixed: unlike users or periods can explain this memory. Pass --by with your "
            "user column for an answer each, and run `orderest mix` for the share of each order."
        )
    return remarks
