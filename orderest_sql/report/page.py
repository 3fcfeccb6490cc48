"""The report: one HTML page with no script, which asks nothing of the network."""

import os
from typing import Any

from orderest_sql.core.options import Options
from orderest_sql.files import Files
from orderest_sql.layout import ColumnNames, Gap, Layout, OrderBy
from orderest_sql.report import words
from orderest_sql.report.findings import LONG, find
from orderest_sql.report.verdict import verdict


def render(
    events: Any,
    state: str,
    *,
    by: ColumnNames = None,
    order_by: OrderBy = None,
    session: ColumnNames = None,
    gap: Gap = None,
    max_order: int = Options.max_order,
    source: str,
) -> str:
    """The page for these events, which `source` names. The other arguments are those of `estimate_order`."""
    import jinja2

    if isinstance(events, str | os.PathLike | list | tuple):
        events = Files(events)
    findings = find(events, Layout.parse(state, by, order_by, session, gap), max_order)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        counted=words.counted,
        percent=words.percent,
        label=words.label,
        printable=words.printable,
        thousands="{:,}".format,
        length_of=lambda share: f"{min(max(share, 0), 1):.1%}",
    )
    where = events.where if isinstance(events, Files) else ()
    return environment.get_template("page.html").render(
        **vars(findings),
        verdict=verdict(findings),
        source=source,
        gap=gap,
        where=[where] if isinstance(where, str) else where,
        drop_duplicates=isinstance(events, Files) and events.drop_duplicates,
        long=LONG,
        untold=words.UNTOLD,
    )
