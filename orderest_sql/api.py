"""The public functions over tables: check the call, then hand it to the table's engine."""

# The engines answer in kind, which their own types cannot say.
# mypy: warn-return-any=false

from collections.abc import Sequence
from typing import Unpack

from orderest_sql.core.estimators.borrowing import Borrowing
from orderest_sql.core.estimators.histories import KeyHistories
from orderest_sql.core.estimators.methods import DEFAULT_METHODS, Estimate, MethodName, Scores, method_names
from orderest_sql.core.estimators.order_mix import OrderMix
from orderest_sql.core.estimators.shuffle_test import OrderTests
from orderest_sql.core.options import OptionArguments, Options, check_flag
from orderest_sql.engines.polars.tables import LazyTable
from orderest_sql.errors import OrderestError
from orderest_sql.inputs import counts_table, events_table
from orderest_sql.kinds import Frame, Plain
from orderest_sql.layout import ColumnNames, Gap, OrderBy, column_names
from orderest_sql.pipeline.preparing import Preparation
from orderest_sql.pipeline.stored import counts_columns, has_halves


def estimate_order(
    events: Frame | Plain,
    state: str | None = None,
    *,
    by: ColumnNames = None,
    order_by: OrderBy = None,
    session: ColumnNames = None,
    gap: Gap = None,
    methods: MethodName | Sequence[MethodName] = DEFAULT_METHODS,
    max_order: int = Options.max_order,
    borrow: bool = False,
    **options: Unpack[OptionArguments],
) -> Frame:
    """Estimate how many past steps the next one depends on, for every group.

    Args:
        events: A Polars DataFrame or LazyFrame, a DuckDB relation, an Arrow table, a pandas or Spark
            DataFrame, paths or `Files`. Without `state`, a plain sequence of states, or a list of them.
        state: The column of states, such as pages. If it holds lists, each row is a session.
        by: The columns that make a group. None pools everything.
        order_by: The columns that put events in order. `ROW_ORDER`, alone or last, is the stored order.
        session: Columns that no sequence runs across.
        gap: Cut the sequence after a longer pause: "30m", a timedelta, or a number for a numeric key.
        methods: Any of "bayes" (recommended), "bic", "chi", "aic" and "dirichlet".
        max_order: The highest order tried, from 1 to 32. It does not cap χ_n.
        borrow: Let "bayes" learn from the other groups where to look, which helps short groups most.
            A group's answer then depends on the table that it is in.
        **options: `common_sample`, `parameters`, `alpha` and `prior` for the likelihood criteria
            (Cankova), and `gamma` and `beta` for χ_n (Morvai and Weiss, 2005).

    Returns:
        One row a group, in the kind of table given: `n_events`, `n_states`, `n_tied`, `n_skipped`, then
        each method's columns. What cannot be estimated is null.
    """
    analysis = Estimate(Options.parse(max_order, options), method_names(methods))
    check_flag("borrow", borrow)
    with events_table(events, state, by, order_by, session, gap) as (table, layout, _):
        borrows = borrow and layout.by and "bayes" in analysis.methods
        return table.analyse(layout, Borrowing(analysis) if borrows else analysis)


def order_scores(
    events: Frame | Plain,
    state: str | None = None,
    *,
    by: ColumnNames = None,
    order_by: OrderBy = None,
    session: ColumnNames = None,
    gap: Gap = None,
    max_order: int = Options.max_order,
    borrow: bool = False,
    **options: Unpack[OptionArguments],
) -> Frame:
    """The evidence behind `estimate_order`, whose arguments it takes: a row for each group and order `k`."""
    analysis = Scores(Options.parse(max_order, options))
    check_flag("borrow", borrow)
    with events_table(events, state, by, order_by, session, gap) as (table, layout, _):
        return table.analyse(layout, Borrowing(analysis) if borrow and layout.by else analysis)


def order_tests(
    events: Frame | Plain,
    state: str | None = None,
    *,
    by: ColumnNames = None,
    order_by: OrderBy = None,
    session: ColumnNames = None,
    gap: Gap = None,
    max_order: int = Options.max_order,
) -> Frame:
    """For each group and lag `k`, an exact test of whether the state k steps back matters within visits.

    `p_value` holds however short or unlike the visits are, and `excess_bits` is how much better order k fits
    the data than its shuffles. Both are null where no shuffle differs. Arguments are as in `estimate_order`.
    """
    analysis = OrderTests(Options(max_order))
    with events_table(events, state, by, order_by, session, gap) as (table, layout, _):
        return table.analyse(layout, analysis)


def key_histories(
    events: Frame | Plain,
    state: str | None = None,
    *,
    by: ColumnNames = None,
    order_by: OrderBy = None,
    session: ColumnNames = None,
    gap: Gap = None,
    max_order: int = Options.max_order,
    top: int = 10,
    min_order: int = 1,
) -> Frame:
    """Each group's `top` contexts after which the next state differs from what a shorter context predicts.

    They are ranked by `bits_saved`, among those of at least `min_order` states. The other
    arguments are those of `estimate_order`.
    """
    analysis = KeyHistories(Options(max_order), top, min_order)
    with events_table(events, state, by, order_by, session, gap) as (table, layout, _):
        return table.analyse(layout, analysis)


def order_mix(
    events: Frame | Plain,
    state: str | None = None,
    *,
    by: ColumnNames = None,
    order_by: OrderBy = None,
    session: ColumnNames = None,
    gap: Gap = None,
    max_order: int = Options.max_order,
    min_events: int = OrderMix.min_events,
) -> Frame:
    """The share that has each order `k`, of the `n_groups` groups with at least `min_events` events.

    `share_low` and `share_high` bound it, and `at_least_low` is a lower bound on the share of order `k` or
    more. The other arguments are those of `estimate_order`.
    """
    mix = OrderMix(Options(max_order), min_events)
    with events_table(events, state, by, order_by, session, gap) as (table, layout, _):
        if not layout.by:
            raise OrderestError(
                'order_mix gives shares of groups, so it needs by, as in by="user_id". '
                "For one pooled answer, use estimate_order."
            )
        return table.order_mix(layout, mix)


def block_counts(
    events: Frame | Plain,
    state: str | None = None,
    *,
    by: ColumnNames = None,
    order_by: OrderBy = None,
    session: ColumnNames = None,
    gap: Gap = None,
    max_order: int = Options.max_order,
    halves: bool = False,
) -> Frame:
    """How often each `context` of `k` states, oldest first, is followed by each `state`.

    Polars and DuckDB count natively, with no Python in the plan. `halves` adds `count_first` and
    `count_second`, which χ_n needs. The other arguments are those of `estimate_order`.
    """
    max_order = Options(max_order).max_order
    check_flag("halves", halves)
    with events_table(events, state, by, order_by, session, gap) as (table, layout, _):
        return table.block_counts(layout, max_order, bool(halves))


def conditional_frequencies(
    events: Frame | Plain,
    state: str | None = None,
    *,
    by: ColumnNames = None,
    order_by: OrderBy = None,
    session: ColumnNames = None,
    gap: Gap = None,
    max_order: int = Options.max_order,
) -> Frame:
    """`block_counts`, with each context's total `context_count` and each block's `frequency` within it."""
    max_order = Options(max_order).max_order
    with events_table(events, state, by, order_by, session, gap) as (table, layout, _):
        return table.conditional_frequencies(layout, max_order)


def prepare(
    events: Frame | Plain,
    state: str | None = None,
    *,
    by: ColumnNames = None,
    order_by: OrderBy = None,
    session: ColumnNames = None,
    gap: Gap = None,
    merge_repeats: bool = False,
    top_states: int | None = None,
    end: str | int | None = None,
    weight: str | None = None,
) -> Frame:
    """A tidy long table: the `by` columns, `session`, `step` and `state`. Ties and cuts survive.

    Pass it on with `"state", session="session", order_by="step"`. It takes Polars, pandas, Arrow and files.

    Args:
        merge_repeats: Count a state that repeats, such as a reload, once.
        top_states: Keep this many of the commonest states, and call the rest "(other)".
        end: Close each session with this new state.
        weight: The column that says how many times each session occurred.
    """
    preparation = Preparation(merge_repeats, top_states, end, weight)
    with events_table(events, state, by, order_by, session, gap, preparation.columns) as opened:
        table, layout, origin = opened
        if not isinstance(table, LazyTable):
            raise OrderestError(
                "prepare runs in Polars, so it takes no DuckDB relation or Spark DataFrame. "
                "Pass relation.pl() or frame.toArrow(), or tidy the events where they are."
            )
        is_prepared = origin and origin.unprepared and preparation == Preparation()
        return table.prepare(layout, None if is_prepared else preparation)


def estimate_from_counts(
    counts: Frame | Plain,
    *,
    max_order: int,
    by: ColumnNames = None,
    methods: MethodName | Sequence[MethodName] | None = None,
    **options: Unpack[OptionArguments],
) -> Frame:
    """`estimate_order` from a `block_counts` table, made with this `max_order` or a higher one.

    Rows of the same block are summed, so stacked daily counts work. χ_n needs one unstacked table with
    halves; `chi_order` is null where the counts stop too early, and `chi_at_least` is its lower bound.
    """
    checked, keys = Options.parse(max_order, options), column_names("by", by)
    names = method_names(DEFAULT_METHODS if methods is None else methods)
    with counts_table(counts, keys) as table:
        counts_columns(table.schema, keys)
        if "chi" in names and not has_halves(table.schema):
            if methods is not None:
                raise OrderestError(
                    'The "chi" method needs counts made with halves=True. Count again with it.'
                )
            names = tuple(name for name in names if name != "chi")
        return table.analyse_counts(keys, Estimate(checked, names, from_counts=True), checked.max_order)


def scores_from_counts(
    counts: Frame | Plain, *, max_order: int, by: ColumnNames = None, **options: Unpack[OptionArguments]
) -> Frame:
    """`order_scores` from a `block_counts` table, on the terms of `estimate_from_counts`."""
    checked, keys = Options.parse(max_order, options), column_names("by", by)
    with counts_table(counts, keys) as table:
        counts_columns(table.schema, keys)
        return table.analyse_counts(keys, Scores(checked), checked.max_order)
