"""What the harvester knows of the file server: its load, and the reference to hold it at."""

from collections.abc import Mapping
from typing import NamedTuple

from noctule.core.agent import Agent
from noctule.core.cluster import Cluster
from noctule.execution.channels import FileSystem
from noctule.execution.runner import Execution, Runner
from noctule.model.job import Attempt
from noctule.model.phases import Transfer
from noctule.theory.control.plant import SAMPLING, LoadAverage, dynamic_reference


class OutsideLoad(NamedTuple):
    """Threads of the server that others keep busy over `[start, end)`. They take no bandwidth."""

    load: float = 0.0
    start: float = 0.0
    end: float = 0.0


class Sensor(LoadAverage):
    """The server's load average. Each node of a job or task that reads or writes is one client.

    Attributes:
        due: The time of the next sample.
    """

    def __init__(
        self, threads: int, pfs: FileSystem[Execution] | None, outside: OutsideLoad
    ) -> None:
        super().__init__(threads)
        self.pfs, self.outside = pfs, outside
        self.due = SAMPLING

    def take(self) -> float:
        """Take the sample that is due, from the transfers that are pending now."""
        others, start, end = self.outside
        clients = others if start <= self.due < end else 0.0
        for channel in self.pfs.channels if self.pfs else ():
            for flow in channel.pending[: self.threads]:
                clients += flow.size
        self.due += SAMPLING
        return self.sample(clients)


class DynamicReference(Agent):
    """Leaves room for the I/O that running normal jobs are expected to do.

    That is the mean rate of a job's own transfers, and of the checkpoints that it has written.

    Args:
        rates: (Workload, job id) -> bytes a second, over the job's time alone.
        load_per_rate: The steady load that one byte a second causes.
    """

    def __init__(
        self,
        runner: Runner,
        rates: Mapping[tuple[str, str], float],
        load_per_rate: float,
        threads: int,
    ) -> None:
        self._rates, self._load_per_rate, self._threads = rates, load_per_rate, threads
        self._checkpointed: dict[Attempt, float] = {}
        runner.on_transfer.append(self._on_transfer)

    def __call__(self, cluster: Cluster) -> float:
        now = cluster.now
        rate = sum(self._rates.get((a.job.workload, a.job.id), 0.0) for a in cluster.running)
        rate += sum(v / (now - a.start) for a, v in self._checkpointed.items() if now > a.start)
        return dynamic_reference(rate * self._load_per_rate, self._threads)

    def on_end(self, cluster: Cluster, attempt: Attempt) -> None:
        self._checkpointed.pop(attempt, None)

    def _on_transfer(self, run: Execution, transfer: Transfer, alone: float) -> None:
        if transfer.kind == "checkpoint":
            written = self._checkpointed.get(run.attempt, 0.0)
            self._checkpointed[run.attempt] = written + transfer.volume
