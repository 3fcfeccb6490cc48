"""The report: one HTML page with no script, which asks nothing of the network."""

import html
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from orderest_sql.core.options import Options
from orderest_sql.files.source import describe
from orderest_sql.files.writing import check_output, replacing
from orderest_sql.layout import ColumnNames, Gap, OrderBy
from orderest_sql.reporting import words
from orderest_sql.reporting.findings import LONG, find_for_page
from orderest_sql.reporting.remarks import remarks_on_rows
from orderest_sql.reporting.survey import Survey, surveyed
from orderest_sql.reporting.verdict import verdict

EXTENSIONS = (".html", ".htm")


@dataclass(frozen=True, repr=False)
class Report:
    """A notebook shows the page, and `print` the `summary` that it leads with."""

    html: str
    summary: str

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page to an .html file, which is replaced only once the new one is complete."""
        check_output(Path(path), EXTENSIONS)
        with replacing(Path(path)) as draft:
            draft.write_bytes(self.html.encode())

    def __repr__(self) -> str:
        return self.summary

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles from the notebook, and the notebook's from the page.
        frame = 'sandbox title="Report" style="width:100%;height:48rem;border:0"'
        return f'<iframe {frame} srcdoc="{html.escape(self.html)}"></iframe>'


def report(
    events: Any,
    state: str | None = None,
    *,
    by: ColumnNames = None,
    order_by: OrderBy = None,
    session: ColumnNames = None,
    gap: Gap = None,
    max_order: int = Options.max_order,
    title: str | None = None,
) -> Report:
    """One page that leads with how much history to use, and what that gains.

    `title` names the events on it, which files do by themselves. The other arguments are those of
    `estimate_order`. With `by`, the decision is for all groups pooled, and what single groups show follows.
    """
    max_order = Options(max_order).max_order
    with surveyed(events, state, by=by, order_by=order_by, session=session, gap=gap) as survey:
        remarks = remarks_on_rows(survey, survey.sizes, words.PYTHON)
        return render(survey, remarks, words.PYTHON, max_order, gap, title)


def render(
    survey: Survey, remarks: list[str], terms: words.Terms, max_order: int, gap: Gap, title: str | None = None
) -> Report:
    """`gap` is as the user wrote it."""
    import jinja2

    findings, lists = find_for_page(survey, max_order)
    headline, support = verdict(findings, terms)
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
        order_label=words.order_label,
        printable=words.printable,
        thousands="{:,}".format,
        length_of=lambda share: f"{min(max(share, 0), 1):.1%}",
    )
    files, paths, _ = survey.origin or (None, [], None)
    where = files.where if files else ()
    page = environment.get_template("page.html").render(
        **vars(findings),
        named=survey.named,
        **lists,
        headline=headline,
        support=support,
        remarks=remarks,
        title=title or (describe([Path(path.name) for path in paths]) if paths else None),
        files=files,
        gap=gap,
        where=[where] if isinstance(where, str) else where,
        long=LONG,
        terms=terms,
        untold=words.UNTOLD,
    )
    return Report(page, " ".join([headline, *support]))
