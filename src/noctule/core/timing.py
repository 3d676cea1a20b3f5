"""What agents add to a job's run time, for the predictors that must allow for it."""

from collections.abc import Iterator
from dataclasses import dataclass

from noctule.core.agent import Agent
from noctule.core.cluster import Cluster
from noctule.model.job import Attempt, Job


@dataclass(slots=True)
class Length:
    """The truth about a job's next attempt, or about the rest of the one that runs.

    Attributes:
        work: Seconds of the whole job at full speed on its present size, of which some are `done`.
            None if that depends on the platform.
        transfers: Seconds of the whole job's own I/O, were it alone.
        pauses: Seconds that are still to be spent on checkpoints, recoveries and restarts.
        stretch: By how much the work is slowed, where the plan does not allow for that itself.
        is_followed: Whether it runs, and `done` holds its progress.
    """

    work: float | None
    done: float = 0.0
    transfers: float = 0.0
    pauses: float = 0.0
    stretch: float = 1.0
    is_followed: bool = False

    @property
    def seconds(self) -> float:
        """Its transfers are taken to be spread evenly over its work."""
        left = max((self.work or 0.0) - self.done, 0.0)
        transfers = self.transfers * left / self.work if self.work else self.transfers
        return left * self.stretch + transfers + self.pauses


class Timing(Agent):
    """An agent that makes attempts longer or shorter than their jobs' run times."""

    def add_to(self, length: Length, job: Job) -> None:
        """Write in what this agent knows. Agents are asked in their order."""

    def at_full_speed(self, attempt: Attempt, seconds: float) -> float:
        """How long an attempt that has ended would have lasted, as far as a scheduler can tell."""
        return seconds


def timings(cluster: Cluster) -> Iterator[Timing]:
    return (agent for agent in cluster.agents if isinstance(agent, Timing))
