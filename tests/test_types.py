"""What a type checker, and so an editor, knows of a call."""

import inspect
import subprocess
import sys
from pathlib import Path
from typing import get_args

import pytest

import orderest_sql as oe
from orderest_sql.core.estimators.methods import METHODS, MethodName

ROOT = Path(__file__).parents[1]

# Under --strict an unused "ignore" is an error, so each of them asserts that its line is caught.
PROGRAM = """
from pathlib import Path
from typing import assert_type

import numpy as np
import polars as pl
from duckdb import DuckDBPyRelation
from pyspark.sql import DataFrame

import orderest_sql as oe

def calls(frame: pl.DataFrame, lazy: pl.LazyFrame, relation: DuckDBPyRelation, spark: DataFrame) -> None:
    assert_type(lazy.pipe(oe.estimate_order, "page", order_by="ts", methods="bic"), pl.LazyFrame)
    oe.estimate_order(lazy, "page", methods=["bayes", "chi"])
    oe.estimate_order(lazy, "page", methods=["bayse"])  # type: ignore[list-item]
    oe.estimate_from_counts(lazy, max_order=2, methods="bayse")  # type: ignore[arg-type]
    oe.estimate_order(lazy, "page", max_ordr=2)  # type: ignore[call-arg]
    oe.estimate_order(lazy, "page").height  # type: ignore[attr-defined]
"""
KINDS = {
    "frame": "pl.DataFrame",
    "lazy": "pl.LazyFrame",
    "relation": "DuckDBPyRelation",
    "spark": "DataFrame",
}
PLAIN = ["'a.csv'", "Path()", "oe.Files('a.csv')", "['a', 'b']", "[[1]]", "np.zeros(2)", "pl.Series()"]
NEEDED = {"model": "model=frame", "max_order": "max_order=2"}


def test_every_function_over_a_table_answers_in_kind(tmp_path):
    pytest.importorskip("mypy")
    pytest.importorskip("pyspark")
    lines = []
    for name in set(oe.__all__) - {"report"}:
        parameters = (
            inspect.signature(function).parameters
            if inspect.isfunction(function := getattr(oe, name))
            else {}
        )
        if {"events", "counts"} & set(parameters):
            needed = ", ".join(text for parameter, text in NEEDED.items() if parameter in parameters)
            for given, result in (KINDS | dict.fromkeys(PLAIN, "pl.DataFrame")).items():
                lines.append(f"    assert_type(oe.{name}({given}, {needed}), {result})\n")
    assert len(lines) > 100
    (program := tmp_path / "program.py").write_text(PROGRAM + "".join(lines))
    checked = subprocess.run(
        [sys.executable, "-m", "mypy", program], cwd=ROOT, capture_output=True, text=True
    )
    assert checked.returncode == 0, checked.stdout


def test_the_literals_are_the_methods():
    assert get_args(MethodName) == tuple(METHODS)
