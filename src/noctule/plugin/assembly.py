"""The run under assembly, to which features add their agents."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import IntEnum, auto
from pathlib import Path
from typing import Any, TypeVar

from noctule.core.agent import Agent
from noctule.core.policy import Policy
from noctule.model.needs import Layout
from noctule.model.platform import Platform
from noctule.model.portions import Portions
from noctule.model.profiles import Delay
from noctule.model.record import Record
from noctule.model.seeds import stream_seed
from noctule.model.workload import JobSpec, Workload
from noctule.plugin.settings import Setting, Settings

A = TypeVar("A", bound=Agent)


class Stage(IntEnum):
    """The fixed order of agents, for every hook. Features are installed in this order too."""

    USERS = auto()
    FAILURES = auto()
    REQUESTS = auto()
    """Sets limits and what is left to run; after the policy, backfills speculatively."""
    PROGRAMS = auto()
    """Turns a profile into a program."""
    CHECKPOINTS = auto()
    SIZES = auto()
    """After the policy, shrinks jobs for those that wait, and grows them into what is left."""
    DEFERRAL = auto()
    """Holds jobs once their limits are set, and starts them before idle nodes are put to use."""
    HARVEST = auto()
    POWER = auto()
    """Stretches and delays what the others have prepared; puts to sleep what they have left."""
    RUNNER = auto()
    ACCOUNTING = auto()
    OBSERVERS = auto()


@dataclass
class Assembly:
    """A run that has not begun.

    Attributes:
        workload: The jobs as they will run, after `--speed`.
        recorded: The same jobs in the same order, before `--speed`.
        submissions: The jobs that the backend submits. An agent that submits jobs itself
            replaces this by the rest, still sorted by time.
        unprogrammed: The jobs whose own profile the backend may have to run. The others always
            run as programs.
        backend: "embedded", "batsim", or "serve" when the user starts Batsim.
        layout: The kinds of node, if jobs share nodes or may use only some; else None.
        portions: What the metrics weigh jobs by, wherever a count of nodes does not say all.
        inputs: Files to hash beyond those that settings name.
        batsim_flags: Flags that Batsim needs -> the setting that needs each.
        after_run: Each is called with the record, once the backend has added its own files.
        file_system: That of the `Feature` that has one.
    """

    settings: Settings
    workload: Workload
    recorded: Workload
    platform: Platform
    policy: Policy
    seed: int
    backend: str
    submissions: Sequence[JobSpec] = ()
    unprogrammed: Sequence[JobSpec] = ()
    layout: Layout | None = None
    portions: Portions | None = None
    inputs: list[Path] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    batsim_flags: dict[str, str] = field(default_factory=dict)
    after_run: list[Callable[[Record], object]] = field(default_factory=list)
    file_system: Callable[..., None] | None = None
    _agents: list[tuple[Stage, Agent]] = field(default_factory=list)

    @property
    def agents(self) -> list[Agent]:
        return [agent for _, agent in sorted(self._agents, key=lambda entry: entry[0])]

    def computing(self) -> list[JobSpec]:
        """The unprogrammed jobs whose time depends on the platform."""
        is_whole = self.unprogrammed is self.workload.jobs
        jobs = self.workload.detailed if is_whole else self.unprogrammed
        return [job for job in jobs if not isinstance(job.profile, Delay)]

    def add(self, stage: Stage, agent: A) -> A:
        self._agents.append((stage, agent))
        return agent

    def find(self, kind: type[A]) -> A | None:
        """The agent of this class that an earlier feature added, if any."""
        return next((agent for _, agent in self._agents if isinstance(agent, kind)), None)

    def has(self, stage: Stage) -> bool:
        """Whether an earlier feature added an agent at this stage."""
        return any(own is stage for own, _ in self._agents)

    def stream(self, name: str) -> int:
        """The seed of the random stream with this name."""
        return stream_seed(self.seed, name)

    def needs_dynamic_jobs(self, setting: Setting[Any]) -> None:
        """Say that `setting` makes attempts differ from the jobs in Batsim's workload."""
        self.batsim_flags.setdefault("--enable-dynamic-jobs", setting.flag)
