"""The example project, under the real dbt-duckdb."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import duckdb
import pytest

import orderest_sql as oe
from tests import messy

ROOT = Path(__file__).parents[1]
DBT = Path(sys.executable).with_name("dbt")


@pytest.mark.skipif(not DBT.exists(), reason="needs dbt-duckdb, which `make test-oldest` installs")
def test_the_models_are_built_side_by_side_in_a_file(tmp_path):
    project = shutil.copytree(ROOT / "examples" / "dbt", tmp_path / "dbt")
    environment = {**os.environ, "PYTHONPATH": str(ROOT)}
    for _ in range(2):  # the second run finds the tables there
        built = subprocess.run([DBT, "build"], cwd=project, env=environment, capture_output=True, text=True)
        assert built.returncode == 0, built.stdout
    assert "4 threads" in built.stdout

    with duckdb.connect(project / "warehouse.duckdb", read_only=True) as con:
        clicks, per_user = con.table("clicks").pl(), {"by": "user_id", "order_by": "ts"}
        expected = {
            "user_orders": oe.estimate_order(clicks, "page", **per_user).select("user_id", "best_order"),
            "user_estimates": oe.estimate_order(clicks, "page", **per_user, gap="30m"),
            "next_pages": oe.conditional_frequencies(
                clicks, "page", session="user_id", order_by="ts", max_order=2
            ),
        }
        for name, table in expected.items():
            messy.assert_rows(con.table(name).order("ALL"), messy.plain(table))
        assert not con.sql("FROM duckdb_functions() WHERE database_name = 'warehouse'").fetchall()
