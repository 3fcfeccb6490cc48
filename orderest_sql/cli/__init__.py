"""The `orderest` command."""

import os
import signal
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout

from orderest_sql.cli.commands import app
from orderest_sql.cli.terminal import remark
from orderest_sql.errors import OrderestError
from orderest_sql.files.conditions import UnmatchedCondition


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    with _unwinding_on_signals() as received, _open_streams():
        try:
            with _warnings_as_remarks():
                app(arguments, prog_name="orderest")
        except OrderestError as error:
            remark(f"Error: {error}")
            return 2
        except SystemExit as stop:
            return 128 + received[0] if received else int(stop.code or 0)
    return 0


@contextmanager
def _unwinding_on_signals() -> Iterator[list[int]]:
    """Being told to stop, or losing the terminal, unwinds as Ctrl-C does, which removes temporary files."""
    received: list[int] = []

    def stop(number: int, _: object) -> None:
        signal.signal(number, signal.SIG_IGN)  # a closing terminal sends a second, which would cut this short
        received.append(number)
        raise KeyboardInterrupt

    with ExitStack() as stack:
        for number in (each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP")):
            if signal.getsignal(number) != signal.SIG_IGN:  # as nohup leaves it
                stack.callback(signal.signal, number, signal.signal(number, stop))
        yield received


@contextmanager
def _open_streams() -> Iterator[None]:
    """Python has None for a stream that the shell closed."""
    with (
        open(os.devnull, "w") as nowhere,
        redirect_stdout(sys.stdout or nowhere),
        redirect_stderr(sys.stderr or nowhere),
    ):
        yield


@contextmanager
def _warnings_as_remarks() -> Iterator[None]:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UnmatchedCondition)
        try:
            yield
        finally:
            for text in dict.fromkeys(str(warning.message) for warning in caught):
                remark(text)
