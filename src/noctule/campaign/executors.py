"""Where tasks run. Both executors give each outcome as soon as it is known, in any order."""

import os
from collections.abc import Generator, Iterable
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from itertools import islice
from queue import LifoQueue
from typing import Any, Protocol

from noctule.campaign.task import Outcome, Task
from noctule.campaign.worker import Worker
from noctule.model.errors import InputError

MAX_WORKERS = 1024

Finished = Generator[tuple[Task, Outcome], None, None]


class Executor(Protocol):
    def perform(self, tasks: Iterable[Task]) -> Finished:
        """A task's run folder is at `task.out` by the time that it is given back."""

    def close(self) -> None: ...


def make_executor(workers: int | None, dask: Any) -> Executor:
    """Nothing is started until there is a task."""
    if dask is None:
        return LocalExecutor(workers)
    if workers is not None:
        raise InputError("--workers and --dask both say where to run; give only one.")
    try:
        from noctule.campaign.on_dask import DaskExecutor
    except ModuleNotFoundError:
        raise InputError(
            "--dask needs Dask; install it with: pip install 'noctule[dask]'"
        ) from None
    return DaskExecutor(dask)


class LocalExecutor:
    """Processes on this machine: by default, one for each core that we may use."""

    def __init__(self, workers: int | None) -> None:
        if workers is None:
            affinity = getattr(os, "sched_getaffinity", None)
            workers = len(affinity(0)) if affinity else os.cpu_count() or 1
        if not 1 <= workers <= MAX_WORKERS:
            raise InputError(f"--workers: {workers} is not from 1 to {MAX_WORKERS:,}.")
        self._workers = [Worker() for _ in range(workers)]
        self._threads = ThreadPoolExecutor(workers)
        self._idle: LifoQueue[Worker] = LifoQueue()
        for worker in self._workers:
            self._idle.put(worker)

    def perform(self, tasks: Iterable[Task]) -> Finished:
        waiting, ahead = iter(tasks), 2 * len(self._workers)
        running = {self._threads.submit(self._perform, task) for task in islice(waiting, ahead)}
        while running:
            done, running = wait(running, return_when=FIRST_COMPLETED)
            running |= {self._threads.submit(self._perform, t) for t in islice(waiting, len(done))}
            yield from (future.result() for future in done)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        for worker in self._workers:
            worker.close()
        self._threads.shutdown()

    def _perform(self, task: Task) -> tuple[Task, Outcome]:
        worker = self._idle.get()
        try:
            return task, worker.perform(task)
        finally:
            self._idle.put(worker)
