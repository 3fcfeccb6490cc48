"""What only a real process shows: signals, pipes and terminals."""

import os
import select
import signal
import subprocess
import sys
import time

import duckdb
import pytest

pty = pytest.importorskip("pty", reason="needs a POSIX terminal")
PATIENCE = 60
ORDEREST = [sys.executable, "-m", "orderest_sql"]


def test_a_closed_pipe_is_quiet():
    with subprocess.Popen([*ORDEREST, "simulate"], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"user_id,ts,page,true_order\n"
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_long_run_shows_progress_and_stops_cleanly(tmp_path, stop):
    (temp := tmp_path / "temp").mkdir()
    (tmp_path / "out.csv").write_text("old")
    (tmp_path / "1.csv").write_text("page\na\n")
    os.mkfifo(tmp_path / "2.csv")
    endless = os.open(tmp_path / "2.csv", os.O_RDWR)  # reading goes on until this is closed
    screen, terminal = pty.openpty()
    process = subprocess.Popen(
        [*ORDEREST, "estimate", "1.csv", "2.csv", "--state", "page", "--row-order", "-o", "out.csv"],
        cwd=tmp_path,
        env={**os.environ, "TMPDIR": str(temp), "TERM": "xterm"},
        stderr=terminal,
        preexec_fn=lambda: signal.signal(stop, signal.SIG_DFL),  # a background job may ignore it
    )
    os.close(terminal)
    try:
        seen = b""
        while b"50%" not in seen:
            assert select.select([screen], [], [], PATIENCE)[0]
            assert b"0:01:00" not in seen
            seen += os.read(screen, 4096)
        assert b"Reading" in seen
        assert list(temp.iterdir())
        process.send_signal(stop)
        os.write(endless, b"page\n" + b"a\n" * 10_000)  # Polars' own handler does not wake a waiting read
        assert process.wait(PATIENCE) == 128 + stop
        assert b"Traceback" not in os.read(screen, 65536)
    finally:
        process.kill()
        os.close(screen)
        os.close(endless)
    assert not list(temp.iterdir())
    assert (tmp_path / "out.csv").read_text() == "old"


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_reading_a_database_stops_cleanly(tmp_path, stop):
    (temp := tmp_path / "temp").mkdir()
    with duckdb.connect(tmp_path / "a.duckdb") as connection:
        connection.execute("CREATE VIEW endless AS SELECT range % 2 AS page FROM range(10_000_000_000_000)")
    process = subprocess.Popen(
        [*ORDEREST, "estimate", tmp_path / "a.duckdb", "--state", "page", "--row-order"],
        env={**os.environ, "TMPDIR": str(temp)},
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(stop, signal.SIG_DFL),
    )
    try:
        while process.poll() is None and not list(temp.glob("*/*")):
            time.sleep(0.05)
        process.send_signal(stop)
        assert (process.communicate(timeout=PATIENCE)[1].strip(), process.returncode) == (b"", 128 + stop)
    finally:
        process.kill()
    assert not list(temp.iterdir())


def test_closed_streams(tmp_path):
    def run(*options, closed):
        command = [*ORDEREST, "simulate", "--n-groups", "1", *options]
        return subprocess.run(command, capture_output=True, text=True, preexec_fn=lambda: os.close(closed))

    refused = run(closed=1)
    assert (refused.returncode, refused.stderr.count("\n")) == (2, 1)
    assert "standard output is closed" in refused.stderr
    for closed in (1, 2):
        written = run("-o", path := tmp_path / f"{closed}.csv", closed=closed)
        assert (written.returncode, written.stdout, path.exists()) == (0, "", True)
