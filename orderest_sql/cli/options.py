"""The groups of options that several commands share."""

import contextlib
import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, field, fields, is_dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option
from typer.core import TyperCommand, TyperOption

from orderest_sql import ROW_ORDER, Files, OrderestError
from orderest_sql.core.options import Options
from orderest_sql.files.source import LINE
from orderest_sql.pipeline.preparing import OTHER

Output = Annotated[
    Path | None,
    Option("--output", "-o", metavar="FILE", help="Write a .parquet, .csv, .tsv, .jsonl or .xlsx file."),
]


def _columns(help: str) -> Any:
    return Option(metavar="COLUMN", help=f"{help} Repeat for more.")


@dataclass(frozen=True)
class Events:
    """Which files to read, and which of their columns describe the events."""

    paths: Annotated[
        list[str],
        Argument(
            metavar="FILE",
            help="Parquet, CSV, JSON Lines, Excel, XES or DuckDB files, folders or globs; - for a pipe.",
        ),
    ]
    state: Annotated[
        str | None,
        Option(
            metavar="COLUMN",
            help="What happened: a page, an event name, an activity. A list of them, or a range of columns "
            "as FIRST..LAST, makes each row a session.",
        ),
    ] = None
    by: Annotated[list[str] | None, _columns("One answer for each value, such as each user.")] = None
    order_by: Annotated[list[str] | None, _columns("What puts events in order, such as a time.")] = None
    row_order: Annotated[
        bool, Option("--row-order", help="Use the order of the rows, alone or to settle ties.")
    ] = False
    session: Annotated[list[str] | None, _columns("No sequence runs across its values.")] = None
    gap: Annotated[
        str | None, Option(metavar="PAUSE", help="Cut the sequence after a longer pause, such as 30m.")
    ] = None
    max_order: Annotated[int, Option(metavar="N", help="The highest order tried, up to 32.")] = (
        Options.max_order
    )
    split: Annotated[
        str | None,
        Option(
            metavar="TEXT", help="Cut paths into states at this text. Without --state, each line is a path."
        ),
    ] = None
    weight: Annotated[str | None, Option(metavar="COLUMN", help="How many times each session occurred.")] = (
        None
    )
    merge_repeats: Annotated[
        bool, Option("--merge-repeats", help="Count a state that repeats, such as a reload, once.")
    ] = False
    top_states: Annotated[
        int | None, Option(metavar="N", help=f"Keep the N commonest states, and call the rest {OTHER}.")
    ] = None
    end: Annotated[str | None, Option(metavar="STATE", help="Close each session with this new state.")] = None
    where: Annotated[
        list[str] | None,
        Option(metavar="CONDITION", help="Keep rows with column=value or column!=value. Repeat for more."),
    ] = None
    drop_duplicates: Annotated[
        bool, Option("--drop-duplicates", help="Keep one of the rows that agree in every column used.")
    ] = False
    null: Annotated[
        list[str] | None,
        Option(
            metavar="TEXT",
            help="What stands for a missing state, such as NA, or '' for nothing. Repeat for more.",
        ),
    ] = None
    quotes: Annotated[
        bool | None,
        Option(
            "--quotes/--no-quotes",
            help="Whether CSV values may be quoted, if that does not show.",
            show_default=False,
        ),
    ] = None
    table: Annotated[
        str | None, Option(metavar="NAME", help="The table of a database, or the sheet of a workbook.")
    ] = None
    time_format: Annotated[
        str | None,
        Option(
            metavar="FORMAT",
            help="How times are written, if that does not show: a strftime format such as '%d/%m/%Y', "
            "epoch_s, epoch_ms, epoch_us, epoch_ns or excel.",
        ),
    ] = None
    encoding: Annotated[str, Option(metavar="NAME", help="The encoding of text files.")] = "utf-8"

    def __post_init__(self) -> None:
        if self.state is None and self.split is None:
            raise OrderestError(
                "Pass --state with the column of states. If each line is a session, with no header, "
                "pass --split with the text between its states."
            )
        if self.gap is not None and not self.order_by:
            raise OrderestError("--gap is measured on the first --order-by column. Pass one.")

    @property
    def files(self) -> Files:
        given = {option.name: getattr(self, option.name) for option in fields(Files)}
        return Files(**{name: value for name, value in given.items() if value is not None})

    @property
    def description(self) -> dict[str, Any]:
        """The keyword arguments that describe events to a public function."""
        order_by = [*(self.order_by or ()), *([ROW_ORDER] if self.row_order else [])]
        gap = None if self.gap is None else _number_or_text(self.gap)
        state = LINE if self.state is None else self.state
        return {"state": state, "by": self.by, "order_by": order_by, "session": self.session, "gap": gap}

    @property
    def n_keys(self) -> int:
        """How many columns of a result name its group."""
        return len(set(self.by or ()))


@dataclass(frozen=True)
class NewEvents(Events):
    """Events to use a model on, which has its own order."""

    max_order: int = field(default=Options.max_order, init=False)


@dataclass(frozen=True)
class Estimators:
    """The options of the likelihood criteria and of χ_n."""

    common_sample: Annotated[
        bool, Option("--common-sample", help="Score all orders on the same events, as textbooks do.")
    ] = False
    parameters: Annotated[
        str, Option(metavar="full|observed", help="Which parameters BIC and AIC charge for.")
    ] = Options.parameters
    alpha: Annotated[float, Option(metavar="X", help="The concentration of the Dirichlet prior.")] = (
        Options.alpha
    )
    prior: Annotated[
        list[float] | None, Option(metavar="X", help="A prior weight. Repeat for orders 0 to --max-order.")
    ] = None
    gamma: Annotated[float, Option(metavar="X", help="How rare a block chi may still look at.")] = (
        Options.gamma
    )
    beta: Annotated[
        float | None, Option(metavar="X", help="How fast chi's threshold falls. Follows --gamma by default.")
    ] = None


class StrictCommand(TyperCommand):
    """Refuses an option of one value that is given twice, of which Typer would keep the last."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option in given:
            takes_one = isinstance(option, TyperOption) and not (option.multiple or option.is_flag)
            if takes_one and given.count(option) > 1:
                raise OrderestError(
                    f"{option.opts[0]} takes one value, but is given {given.count(option)} times. Keep one."
                    + (" For a column to each step, pass --state FIRST..LAST." * (option.name == "state"))
                )
        return super().parse_args(ctx, args)


def _number_or_text(text: str) -> float | str:
    for kind in (int, float):
        with contextlib.suppress(ValueError):
            return kind(text)
    return text


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of each dataclass parameter as options of their own."""
    own = inspect.signature(command).parameters
    groups = {name: p.annotation for name, p in own.items() if is_dataclass(p.annotation)}
    members = {name: inspect.signature(group).parameters for name, group in groups.items()}  # type: ignore[arg-type]

    @functools.wraps(command)
    def gathered(**values: Any) -> None:
        for name in groups:
            values[name] = own[name].annotation(**{member: values.pop(member) for member in members[name]})
        command(**values)

    flat = [p for name in own for p in members.get(name, {name: own[name]}).values()]
    signature = inspect.Signature([p.replace(kind=p.KEYWORD_ONLY) for p in flat])
    gathered.__signature__ = signature  # type: ignore[attr-defined]
    gathered.__annotations__ = {p.name: p.annotation for p in flat}
    return gathered
