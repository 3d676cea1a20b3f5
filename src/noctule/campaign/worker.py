"""A process that performs tasks, and that can be killed or die without harm to its owner."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from shutil import rmtree
from threading import Thread

from noctule.campaign.task import Outcome, Task, perform
from noctule.model.units import format_duration

_GRACE_SECONDS = 2.0
"""Time for a run that is being stopped to stop its Batsim."""
_START = (
    "import sys; sys.path[:] = sys.argv[2:]; "
    "from noctule.campaign.worker import serve; serve(int(sys.argv[1]))"
)
_ONE_THREAD = dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class Worker:
    """Started when it is first needed, and again after it died. One thread uses it at a time."""

    def __init__(self) -> None:
        self._child: tuple[subprocess.Popen[bytes], Connection] | None = None
        self._closed = False

    def perform(self, task: Task) -> Outcome:
        """A death may be no fault of the run, such as another's use of memory: try twice."""
        outcome = self._try(task)
        return self._try(task) if outcome.status == "crashed" and not self._closed else outcome

    def close(self) -> None:
        """May be called from another thread, to end the run in progress."""
        self._closed = True
        self._stop()

    def _try(self, task: Task) -> Outcome:
        if task.out is not None:
            rmtree(task.out, ignore_errors=True)
        process, connection = self._child = self._child or _spawn()
        try:
            connection.send(task)
            connection.recv()  # it is ready: starting Python does not count against the limit
            if connection.poll(task.time_limit):
                outcome: Outcome = connection.recv()
                return outcome
        except (EOFError, OSError):
            self._stop()
            code = process.returncode
            how = f"signal {-code}: {signal.strsignal(-code)}" if code < 0 else f"status {code}"
            return Outcome("crashed", f"The run's process died twice, the last time with {how}.")
        self._stop()
        limit = format_duration(task.time_limit or 0)
        return Outcome("timeout", f"The run was stopped at its time limit of {limit}.")

    def _stop(self) -> None:
        child, self._child = self._child, None
        if child is None:
            return
        process = child[0]
        assert process.stdin is not None
        process.stdin.close()
        with suppress(subprocess.TimeoutExpired):
            process.wait(_GRACE_SECONDS)
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def _spawn() -> "tuple[subprocess.Popen[bytes], Connection]":
    ours, theirs = Pipe()
    with theirs:
        process = subprocess.Popen(
            [sys.executable, "-c", _START, str(theirs.fileno()), *sys.path],
            stdin=subprocess.PIPE,
            stdout=2,  # what a policy prints is no part of the campaign's output
            pass_fds=[theirs.fileno()],
            env=_ONE_THREAD | dict(os.environ),
            start_new_session=True,
        )
    return process, ours


def serve(descriptor: int) -> None:
    """The worker's side. It ends when its standard input closes, so also if its owner is killed."""
    connection = Connection(descriptor)
    os.set_inheritable(descriptor, False)
    owner_pipe = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    Thread(target=_end_with_owner, args=[owner_pipe], daemon=True).start()
    status = 1
    try:
        while True:
            task = connection.recv()
            connection.send(None)
            outcome = perform(task)
            sys.stdout.flush()
            connection.send(outcome)
    except SystemExit as end:
        status = end.code if isinstance(end.code, int) else 1
    finally:
        os._exit(status)  # a thread that a policy left must not keep the process alive


def _end_with_owner(owner_pipe: int) -> None:
    os.read(owner_pipe, 1)
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(_GRACE_SECONDS)
    os.killpg(0, signal.SIGKILL)
