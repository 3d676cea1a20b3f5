"""Tasks on Dask distributed. No disk is shared: inputs go out, and run folders come back, as bytes.

Each of a Dask worker's threads hands its task to a process of its own, as the local executor does.
So time limits and crashes are handled alike, and a run's crash leaves the Dask worker alive.

Dask gives up on a task once a few workers have left while they held it, even unstarted, and then on
all that depend on it. Workers that reach their walltime do just that, so such tasks are sent again.
"""

import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from distributed import Client, KilledWorker, as_completed
from distributed.client import ClosedClientError

from noctule.campaign.executors import Finished
from noctule.campaign.identity import build
from noctule.campaign.task import Outcome, Task, error_line
from noctule.campaign.worker import Worker
from noctule.model.errors import InputError, SimulationError

_AHEAD = 2000
"""Tasks submitted at a time: enough for an adaptive cluster to grow, and bounded for memory."""
_CONNECT_SECONDS = 10
_DEATHS = 4
"""Workers lost with a run before it is set aside, and then before it is blamed for them."""
_KILLS_WORKERS = (
    f"At least {2 * _DEATHS} Dask workers died with the run, the last {_DEATHS} while it ran "
    "alone; give them more memory, or a longer walltime."
)
_FILE_LOSSES = 25
"""Times that Dask may give up on one input file while no run ends."""
_idle: list[Worker] = []
"""On a Dask worker, the processes that wait for a task."""


class DaskExecutor:
    """`target` is a scheduler's address, a cluster, or a `Client`, which is left open."""

    def __init__(self, target: Any) -> None:
        self._target = target
        self._client: Any = None
        self._files: dict[str | None, Any] = {}
        self._file_losses = Counter[str | None]()

    def perform(self, tasks: Iterable[Task]) -> Finished:
        suspects: list[Task] = []
        yield from self._together(iter(tasks), suspects)
        for task in suspects:  # alone, it cannot be lost to a neighbour, or before it starts
            again: list[Task] = []
            yield from self._together(iter([task]), again)
            if again:
                yield task, Outcome("crashed", _KILLS_WORKERS)

    def _together(self, waiting: Iterator[Task], suspects: list[Task]) -> Finished:
        """Tasks that too many workers died with go to `suspects`, and get no outcome."""
        deaths = Counter[str]()
        running = dict(map(self._submit, islice(waiting, _AHEAD)))
        if not running:
            return
        completed: Any = as_completed(running, loop=self._client.loop)  # type: ignore[no-untyped-call]
        try:
            for future in completed:
                task = running.pop(future)
                outcome, following = None, islice(waiting, 1)
                try:
                    outcome = _receive(future, task)
                    self._file_losses.clear()
                except KilledWorker as loss:
                    if loss.task == future.key:
                        deaths[task.name] += loss.allowed_failures + 1
                    else:
                        self._forget_file(loss, task)
                    if deaths[task.name] < _DEATHS:
                        following = islice([task], 1)
                    else:
                        suspects.append(task)
                future.release()
                for submitted, its_task in map(self._submit, following):
                    running[submitted] = its_task
                    completed.add(submitted)
                if outcome is not None:
                    yield task, outcome
        except ClosedClientError as error:
            raise _failure(error) from None
        finally:
            for future in running:
                future.release()

    def close(self) -> None:
        if self._client is not None:
            self._files.clear()
            if self._client.status == "running":
                with suppress(OSError):
                    self._client.run(_close_idle, on_error="ignore")
            if self._client is not self._target:
                self._client.close()

    def _forget_file(self, loss: KilledWorker, task: Task) -> None:
        for path, digest in task.inputs.items():
            if digest in self._files and self._files[digest].key == loss.task:
                del self._files[digest]
                self._file_losses[digest] += 1
                if self._file_losses[digest] > _FILE_LOSSES:
                    raise _failure(SimulationError(f"every worker that takes {path} dies"))

    def _submit(self, task: Task) -> tuple[Any, Task]:
        client = self._client = self._client or self._connect()
        with warnings.catch_warnings():
            # A file is a task of its own, and not scattered, so that it outlives any worker.
            warnings.filterwarnings("ignore", "Sending large graph")
            for path, digest in task.inputs.items():
                if digest not in self._files:
                    self._files[digest] = client.submit(bytes, Path(path).read_bytes(), pure=False)
            contents = [self._files[digest] for digest in task.inputs.values()]
            return client.submit(_perform, task, build(), *contents, pure=False), task

    def _connect(self) -> Any:
        if isinstance(self._target, Client):
            return self._target
        try:
            return Client(self._target, timeout=_CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
        except (OSError, ValueError, TypeError) as error:
            raise InputError(
                f"--dask: no scheduler answers at {self._target} ({error}); give the address "
                "that `dask scheduler` prints, such as tcp://127.0.0.1:8786."
            ) from None


def _receive(future: Any, task: Task) -> Outcome:
    try:
        outcome, files = future.result()
    except KilledWorker:
        raise
    except Exception as error:
        raise _failure(error) from None
    if task.out is not None:
        _write(task.out, files)
    assert isinstance(outcome, Outcome)
    return outcome


def _failure(error: Exception) -> SimulationError:
    return SimulationError(
        f"Dask failed ({error_line(error)}). The finished runs are kept: "
        "see to the cluster, then give the same command again."
    )


def _perform(task: Task, version: str, *contents: bytes) -> tuple[Outcome, dict[str, bytes]]:
    """Runs on a Dask worker."""
    if version != build():
        raise SimulationError(f"a worker has Noctule {build()}; install {version} there")
    with TemporaryDirectory(prefix="noctule-") as scratch:
        mirror, out = Path(scratch).resolve() / "inputs", Path(scratch) / "run"
        _write(mirror, {p.lstrip("/"): c for p, c in zip(task.inputs, contents, strict=True)})
        for path in task.inputs:
            (mirror / path.lstrip("/")).chmod(0o700)  # it may be the program for --batsim
        try:
            worker = _idle.pop()
        except IndexError:
            worker = Worker()
        outcome = worker.perform(replace(task, mirror=str(mirror), out=task.out and out))
        _idle.append(worker)
        files = filter(Path.is_file, out.rglob("*"))
        return outcome, {str(file.relative_to(out)): file.read_bytes() for file in files}


def _close_idle() -> None:
    with suppress(IndexError):
        while True:
            _idle.pop().close()


def _write(folder: Path, files: dict[str, bytes]) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
