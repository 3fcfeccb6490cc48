from datetime import datetime

from orderest_sql import Files
from orderest_sql.files import open_events
from orderest_sql.layout import Layout

HEADER = "user_id,ts,page"
LINES = ["007,2025-12-31 14:05:00,home", "7,2025-12-31 09:05:00,cart", "NA,2026-01-02 10:00:00,café"]
ROWS = [
    ("007", datetime(2025, 12, 31, 14, 5), "home"),
    ("7", datetime(2025, 12, 31, 9, 5), "cart"),
    ("NA", datetime(2026, 1, 2, 10), "café"),
]
CLEAN = "\n".join([HEADER, *LINES, ""])


def save(path, text, encoding="utf-8"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode(encoding))
    return path


def read(paths, state="page", by="user_id", order_by="ts", session=None, **options):
    """The table that the estimators are given."""
    layout = Layout.parse(state, by, order_by, session, None)
    with open_events(Files(paths, **options), layout) as (events, *_):
        return events.collect()
