"""The cache of compiled kernels, on a copy of the real decorators with one small kernel beside them."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from orderest_sql.core.arrays import jit

PROBE = """
from orderest_sql.core.arrays.jit import kernel
from orderest_sql.core.constant import VALUE

@kernel
def value():
    return VALUE
"""
CALL = "from orderest_sql.core.probe import value; print(value(), len(value.stats.cache_hits))"


@pytest.fixture
def core(tmp_path):
    core = tmp_path / "site" / "orderest_sql" / "core"
    shutil.copytree(Path(jit.__file__).parent, core / "arrays", ignore=lambda *_: ["__pycache__"])
    (core.parent / "__init__.py").touch()
    for name, text in {"__init__": "", "constant": "VALUE = 1", "probe": PROBE}.items():
        (core / f"{name}.py").write_text(text)
    return core


def call(site, **settings):
    """The kernel's value in a new process, and whether it came from the cache."""
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    environment |= {"PYTHONPATH": str(site), **settings}
    command = [sys.executable, "-B", "-c", CALL]
    outcome = subprocess.run(command, cwd=site.parent, env=environment, capture_output=True, text=True)
    assert (outcome.returncode, outcome.stderr) == (0, "")
    return tuple(map(int, outcome.stdout.split()))


def test_a_change_to_another_file_compiles_anew_and_leaves_no_old_files(core):
    assert [call(core.parents[1]) for _ in range(2)] == [(1, False), (1, True)]
    old = set(core.rglob("*.nb?"))
    (core / "constant.py").write_text("VALUE = 2")
    assert call(core.parents[1]) == (2, False)
    new = set(core.rglob("*.nb?"))
    assert len(new) == len(old)
    assert not new & old


def test_truncated_files_are_replaced(core):
    call(core.parents[1])
    for pattern in ["*.nbi", "*.nbc"]:
        (file,) = core.rglob(pattern)
        os.truncate(file, file.stat().st_size // 2)
        assert call(core.parents[1]) == (1, False)
    assert call(core.parents[1]) == (1, True)


@pytest.mark.parametrize("name", ["package.zip", "package.whl"])
def test_a_zipped_package_runs_without_a_home_folder(core, tmp_path, name):
    archive = Path(shutil.make_archive(tmp_path / "package", "zip", core.parents[1])).rename(tmp_path / name)
    no_folder = str(archive / "home")
    assert call(archive, HOME=no_folder, XDG_CACHE_HOME=no_folder) == (1, False)
