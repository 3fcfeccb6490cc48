"""Every function, on a Polars frame, through every other interface, and on awkward shapes of log."""

import os
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

import orderest_sql as oe
from benchmarks import workloads
from benchmarks.calls import MAX_ORDER, WARM_UP, Input, measure_command
from benchmarks.measure import cost_of, in_new_process, table

SIZES = 1000, 10_000_000


class Question(NamedTuple):
    function: str
    command: str
    role: str  # what the users usually are: "by" or "session"
    borrow: bool = False

    @property
    def needs_model(self):
        return self.function in ("surprise", "predict_next")


QUESTIONS = {
    "estimate_order": Question("estimate_order", "estimate", "by"),
    "estimate_order, borrowing": Question("estimate_order", "estimate", "by", borrow=True),
    "order_scores": Question("order_scores", "scores", "by"),
    "order_mix": Question("order_mix", "mix", "by"),
    "order_tests": Question("order_tests", "tests", "session"),
    "recommend_order": Question("recommend_order", "recommend", "session"),
    "key_histories": Question("key_histories", "histories", "session"),
    "block_counts": Question("block_counts", "counts", "session"),
    "fit": Question("fit", "fit", "session"),
    "surprise": Question("surprise", "surprise", "session"),
    "predict_next": Question("predict_next", "predict", "session"),
}


def _arguments(question, given):
    """The keywords of the Python call. The options name the `users`, and perhaps their `visits`."""
    options = dict(given.options)
    users, visits = options.pop("by"), options.pop("visits", [])
    options |= {"session": visits or None, question.role: users + visits * (question.role == "session")}
    if question.needs_model:
        options["model"] = oe.fit(given.frame, "page", **options)
        del options["max_order"]
    return options | ({"borrow": True} if question.borrow else {})


def _in_python(source, fetch=lambda result: result):
    def prepare(question, given):
        call = partial(getattr(oe, question.function), source(given), "page", **_arguments(question, given))
        return lambda: fetch(call())

    return prepare


def _in_sql(question, given):
    arguments = _arguments(question, given) | {"max_order": MAX_ORDER}
    if question.needs_model:
        given.con.from_arrow(arguments["model"].to_arrow()).create("model")
        arguments["model"] = "model"
    named = ", ".join(f'"{name}" := {value!r}' for name, value in arguments.items() if value is not None)
    call = partial(given.con.sql, f"FROM markov_{question.function}('events', 'page', {named})")
    return lambda: call().to_arrow_table()


INTERFACES = {
    "frame": _in_python(lambda given: given.frame),
    "pandas": _in_python(lambda given: given.frame.to_pandas()),
    "path": _in_python(lambda given: given.path),
    "relation": _in_python(lambda given: given.con.table("events"), lambda result: result.to_arrow_table()),
    "SQL": _in_sql,
}


def _measure(question, interface, path, options):
    INTERFACES[interface.replace("path", "frame")](question, Input(path, options, n_rows=WARM_UP))()
    return cost_of(INTERFACES[interface](question, Input(path, options)), patience=3)


def measure(question, path, interface="frame", **options):
    if interface != "shell":
        return in_new_process(_measure, question, interface, path, {"by": ["user"]} | options)
    layout = [path, "--state", "page", f"--{question.role}", "user", "--order-by", "ts"]
    rest = ["--max-order", MAX_ORDER, *["--borrow"] * question.borrow]
    if question.needs_model:
        rest = ["--model", path.with_name("model.parquet")]
        oe.fit(path, "page", session="user", order_by="ts", max_order=MAX_ORDER).write_parquet(rest[1])
    output = path.with_name("out.html" if question.command == "report" else "out.parquet")
    return measure_command(question.command, *layout, *rest, "--output", output)


def functions(folder):
    path, n = workloads.saved(folder, workloads.plain(SIZES[-1])), SIZES[-1]
    columns = [f"{role}, {unit}" for role in ("per user", "pooled") for unit in ("seconds", "bytes an event")]
    row = table(f"Each function on {n:,} events", "call", *columns)
    for name, question in QUESTIONS.items():
        cells = []
        for role in ("by", "session"):
            if role == "session" and (question.borrow or question.function == "order_mix"):
                cells += ["", ""]
                continue
            cost = measure(question._replace(role=role), path)
            cells += [f"{cost.seconds:.1f}", f"{cost.bytes / n:.0f}"]
        row(name, *cells)


def interfaces(folder):
    for n, unit, scale, digits in zip(SIZES, ("Milliseconds", "Seconds"), (1000, 1), (0, 1), strict=True):
        path, names = workloads.saved(folder, workloads.plain(n)), [*INTERFACES, "shell"]
        row = table(f"{unit} for {n:,} events", "call", *names)
        for name, question in QUESTIONS.items():
            row(name, *(f"{scale * measure(question, path, way).seconds:,.{digits}f}" for way in names))
        report = measure(Question("report", "report", "by"), path, "shell")
        row("report", *[""] * len(INTERFACES), f"{scale * report.seconds:,.{digits}f}")


def _shapes(n):
    rng, plain, user = np.random.default_rng(2), workloads.plain(n), pl.col("user")
    yield "plain", plain, {}
    yield "text ids", plain.with_columns(pl.format("visitor-{}", user.hash()).alias("user")), {}
    yield "two-column keys", plain.with_columns(site=user % 7, user=user // 7), {"by": ["site", "user"]}
    yield "shuffled rows", plain.sample(fraction=1, shuffle=True, seed=0), {}
    long_url = "https://shop.example/catalogue/products/{}?utm_source=newsletter&utm_medium=email"
    yield "20,000 long URLs", workloads.clicks(plain["user"].to_numpy(), 20_000, rng, page_name=long_url), {}
    visits = plain.with_columns(visit=pl.int_range(pl.len()) * 5 // n)
    yield "visits and gaps", visits, {"visits": ["visit"], "gap": f"{30 * n // 1000}ms"}
    yield "five events a user", workloads.clicks(workloads.uneven_users(n, rng, 5), 20, rng), {}
    half_is_one = np.where(rng.random(n) < 0.5, 0, plain["user"].to_numpy())
    yield "one huge user", workloads.clicks(half_is_one, 20, rng), {}
    if data := os.environ.get("ORDEREST_DATA"):
        yield "MSNBC", pl.read_parquet(f"{data}/msnbc.parquet").rename({"pos": "ts"}), {}


def shapes(folder):
    row, plain = table("Time for each event, against the plain shape", "shape", *QUESTIONS), None
    for name, frame, options in _shapes(SIZES[-1]):
        path = workloads.saved(folder, frame)
        each = np.array([measure(question, path, **options).seconds for question in QUESTIONS.values()])
        plain = each / frame.height if plain is None else plain
        row(name, *(f"{ratio:.1f}" for ratio in each / frame.height / plain))
