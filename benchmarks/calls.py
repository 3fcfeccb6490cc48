"""Our calls and the rivals', each on an `Input`."""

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
WARM_UP = 200_000  # rows, which load the kernels and start the thread pools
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


def on_frame(function, **options):
    return lambda given: partial(function, given.frame, "page", **given.options, **options)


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
FROM_COUNTS = ["estimate_from_counts", "scores_from_counts"]
OURS = {
    "estimate_order": on_frame(oe.estimate_order),
    "estimate_order, BIC": on_frame(oe.estimate_order, methods="bic"),
    "estimate_order, relation, BIC": on_relation(oe.estimate_order, methods="bic"),
    **{name: on_frame(getattr(oe, name)) for name in COUNTS},
    **{name: on_counts(getattr(oe, name)) for name in FROM_COUNTS},
    **{f"Polars {name}": in_agg(getattr(oe, name)) for name in AGGREGATES},
    **{f"SQL {name}": aggregate(name) for name in AGGREGATES},
    "SQL markov_estimate_order, BIC": macro("markov_estimate_order", ", methods := ['bic']"),
    **{f"SQL markov_{name}": macro(f"markov_{name}") for name in COUNTS},
}
THEIRS = {
    "hand-written SQL": lambda given: partial(rivals.sql_bic, given.con, MAX_ORDER),
    "vlmc": lambda given: partial(rivals.vlmc_bic, given.frame, MAX_ORDER),
    **{f"hand-written {name}": by_hand_in_polars(name) for name in COUNTS},
    **{f"hand-written SQL markov_{name}": by_hand_in_sql(name) for name in COUNTS},
}


def _measure(name, path, options):
    prepare = (OURS | THEIRS)[name]
    prepare(Input(path, options, n_rows=WARM_UP))()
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
