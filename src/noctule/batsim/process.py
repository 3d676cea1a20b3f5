"""A Batsim process that we start, watch, and never leave behind."""

import ctypes
import os
import re
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import dropwhile, takewhile
from pathlib import Path
from typing import NoReturn

from noctule.model.errors import InputError, SimulationError

IDLE_SECONDS = 20.0
"""A Batsim that neither speaks nor computes for this long is stuck."""
_LAST_LINES = 12
_FATAL = re.compile(r"/(CRITICAL|ERROR)\]")
_PR_SET_PDEATHSIG = 1


def find_program(name: str) -> str:
    if path := shutil.which(name):
        return os.path.abspath(path)
    raise InputError(
        f"{name}: no such program; put Batsim on PATH, name it with --batsim PROGRAM, or leave "
        "out --backend batsim to use the embedded engine."
    )


class Process:
    """`state` says where the run stands, for the message if the process fails."""

    def __init__(self, popen: subprocess.Popen[bytes], log: Path) -> None:
        self._popen, self._log = popen, log
        self._ticks: int | None = None
        self._next_check = 0.0

    def check(self, silence: float, state: str, timeout: float | None) -> None:
        """Raise if a silent process has died or is stuck."""
        if self._popen.poll() is not None:
            self.fail(f"{self._exit()} {state}")
        if timeout is not None:
            if silence > timeout:
                self.fail(f"was silent for {timeout:g} s {state}")
        elif silence < 1:
            self._next_check, self._ticks = 1, None
        elif silence >= self._next_check:
            ticks, self._next_check = self._cpu_ticks(), silence + IDLE_SECONDS
            if ticks is not None and self._ticks is not None and ticks - self._ticks < 10:
                self.fail(
                    f"has neither spoken nor computed for {IDLE_SECONDS:g} s {state}; if it works "
                    "elsewhere, as in a container, give it longer with --timeout"
                )
            self._ticks = ticks

    def wait(self, seconds: float) -> int | None:
        """The exit status, or None if it still runs after that long."""
        with suppress(subprocess.TimeoutExpired):
            self._popen.wait(seconds)
        return self._popen.returncode

    def finish(self, seconds: float) -> None:
        """Let it write its files."""
        status = self.wait(seconds)
        if status != 0:
            self.fail(f"{'does not exit' if status is None else self._exit()} after the last job")

    def output(self) -> str:
        with self._log.open("rb") as file:
            file.seek(max(0, self._log.stat().st_size - 100_000))
            return file.read().decode(errors="replace")

    def fail(self, what: str) -> NoReturn:
        lines = [line[:400] for line in self.output().splitlines() if line.strip()]
        told = [line for line in lines if not line.lstrip().startswith(("->", "Backtrace"))]
        words = "".join(f"\n  {line}" for line in _cause(told) or told[-_LAST_LINES:])
        raise SimulationError(
            f"Batsim {what}. " + (f"Its last words:{words}" if words else "It said nothing.")
        )

    def _exit(self) -> str:
        status = self._popen.returncode
        if status < 0:
            return f"died of a signal ({signal.strsignal(-status)})"
        return f"exited with status {status}"

    def _cpu_ticks(self) -> int | None:
        """The CPU time of its process group, where the system tells it."""
        ticks = None
        for path in Path("/proc").glob("[0-9]*/stat"):
            with suppress(OSError):
                fields = path.read_bytes().rpartition(b")")[2].split()
                if int(fields[2]) == self._popen.pid:
                    ticks = (ticks or 0) + int(fields[11]) + int(fields[12])
        return ticks


@contextmanager
def started(command: Sequence[str], log: Path) -> Iterator[Process]:
    """Run the command in its own process group, which is killed on the way out."""
    with log.open("wb") as file:
        try:
            popen = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
                cwd=log.parent,
                start_new_session=True,
                preexec_fn=_die_with_parent(),
            )
        except OSError as error:
            raise InputError(
                f"{command[0]}: cannot be run ({error.strerror}); give --batsim another program."
            ) from None
    try:
        yield Process(popen, log)
    finally:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(popen.pid, signal.SIGKILL)
        popen.wait()


def _cause(lines: Sequence[str]) -> Sequence[str]:
    """Batsim's report of a fatal error, without the list of all its options that may follow."""
    report = dropwhile(lambda line: not _FATAL.search(line), lines)
    return [*takewhile(lambda line: line != "Existing config keys:", report)][:_LAST_LINES]


def _die_with_parent() -> Callable[[], object] | None:
    """If we are killed outright, Batsim would wait for a reply for ever."""
    if sys.platform != "linux":
        return None
    prctl = ctypes.CDLL(None).prctl
    return lambda: prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL))
