"""Every public function, expression, macro and command, as a call on an `Input`."""

import os
import subprocess
import sys
from functools import cached_property, partial

import duckdb
import polars as pl

import orderest_sql as oe
from benchmarks import handwritten_counts, rivals
from benchmarks.measure import Cost, cost_of, in_new_process

MAX_ORDER = 4
PLAIN = {"by": "user", "order_by": "ts", "max_order": MAX_ORDER}


class Input:
    """One Parquet file of events, in whichever form a call asks for."""

    def __init__(self, path, options, n_rows=None):
        self.path, self.options = path, PLAIN | options
        self.frame = pl.read_parquet(path, n_rows=n_rows).rechunk()

    @cached_property
    def con(self):
        con = duckdb.connect().execute("SET enable_progress_bar = false")
        con.from_arrow(self.frame.to_arrow()).create("events")
        oe.register(con)
        return con


def on_frame(function, convert=lambda frame: frame, **options):
    return lambda given: partial(function, convert(given.frame), "page", **given.options, **options)


def on_relation(function, **options):
    def prepare(given):
        events = given.con.table("events")
        return lambda: function(events, "page", **given.options, **options).to_arrow_table()

    return prepare


def on_counts(function):
    def prepare(given):
        counts = oe.block_counts(given.frame, "page", halves=True, **given.options)
        return partial(function, counts, by="user", max_order=MAX_ORDER)

    return prepare


def in_agg(expression):
    value = expression("page", order_by="ts", max_order=MAX_ORDER)
    return lambda given: partial(given.frame.lazy().group_by("user").agg(value).collect)


def in_sql(query):
    def prepare(given):
        con = given.con
        return lambda: con.sql(query).to_arrow_table()

    return prepare


def aggregate(name):
    return in_sql(f'SELECT "user", {name}(page, ts, max_order := {MAX_ORDER}) FROM events GROUP BY 1')


def macro(name, options=""):
    return in_sql(
        f"FROM {name}('events', 'page', order_by := ['ts'], by := ['user'], "
        f"max_order := {MAX_ORDER}{options})"
    )


def by_hand_in_polars(name):
    return lambda given: partial(getattr(handwritten_counts, f"polars_{name}"), given.frame, MAX_ORDER)


def by_hand_in_sql(name):
    return lambda given: getattr(handwritten_counts, f"duckdb_{name}")(given.con, MAX_ORDER).to_arrow_table


AGGREGATES = ["markov_order", "bic_order", "chi_order", "markov_estimate", "markov_scores"]
COUNTS = ["block_counts", "conditional_frequencies"]
OURS = {
    "estimate_order": on_frame(oe.estimate_order),
    "estimate_order, BIC": on_frame(oe.estimate_order, methods="bic"),
    "estimate_order, χ_n": on_frame(oe.estimate_order, methods="chi"),
    "estimate_order, relation": on_relation(oe.estimate_order),
    "estimate_order, relation, BIC": on_relation(oe.estimate_order, methods="bic"),
    "estimate_order, path": lambda given: partial(oe.estimate_order, given.path, "page", **given.options),
    "estimate_order, Arrow": on_frame(oe.estimate_order, pl.DataFrame.to_arrow),
    "estimate_order, pandas": on_frame(oe.estimate_order, pl.DataFrame.to_pandas),
    **{name: on_frame(getattr(oe, name)) for name in ["order_scores", "key_histories", "order_mix", *COUNTS]},
    "estimate_order, borrowing": on_frame(oe.estimate_order, borrow=True),
    **{name: on_frame(getattr(oe, name)) for name in ["order_tests", "recommend_order", "fit"]},
    **{name: on_counts(getattr(oe, name)) for name in ["estimate_from_counts", "scores_from_counts"]},
    **{f"Polars {name}": in_agg(getattr(oe, name)) for name in AGGREGATES},
    **{f"SQL {name}": aggregate(name) for name in AGGREGATES},
    "SQL markov_estimate_order, BIC": macro("markov_estimate_order", ", methods := ['bic']"),
    **{f"SQL markov_{name}": macro(f"markov_{name}") for name in COUNTS},
    "simulate": lambda given: partial(oe.simulate, n_groups=given.frame.height // 100, n_events=100),
}
THEIRS = {
    "hand-written SQL": lambda given: partial(rivals.sql_bic, given.con, MAX_ORDER),
    "vlmc": lambda given: partial(rivals.vlmc_bic, given.frame, MAX_ORDER),
    **{f"hand-written {name}": by_hand_in_polars(name) for name in COUNTS},
    **{f"hand-written SQL markov_{name}": by_hand_in_sql(name) for name in COUNTS},
}


def _measure(name, path, options):
    prepare = (OURS | THEIRS)[name]
    prepare(Input(path, options, n_rows=200_000))()  # loads the kernels and starts the thread pools
    return cost_of(prepare(Input(path, options)))


def measure(name, path, **options):
    return in_new_process(_measure, name, path, options)


def _measure_command(arguments):
    import resource

    command = [sys.executable, "-m", "orderest_sql", *map(str, arguments)]
    run = partial(subprocess.run, command, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    seconds = cost_of(run).seconds
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    return Cost(seconds, peak * (1 if os.uname().sysname == "Darwin" else 1024))


def measure_command(*arguments):
    """A whole new process, from start to exit."""
    return in_new_process(_measure_command, arguments)
