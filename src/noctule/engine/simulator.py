"""Jobs running on a platform: their steps, their limits and their ends."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from math import inf
from typing import NamedTuple, cast

from noctule.engine.clock import Clock, Timer, slack
from noctule.engine.costs import Cost, Costs
from noctule.engine.hosts import Hosts
from noctule.engine.ranks import Ranks
from noctule.engine.sharing import Sharing, Task
from noctule.model.errors import DecisionError
from noctule.model.job import State
from noctule.model.nodeset import NodeSet
from noctule.model.platform import Platform
from noctule.model.profiles import Busy, Composed, Delay, Profile, UsageTrace


class Progress(NamedTuple):
    """How far a job got."""

    path: list[tuple[Composed, int]]
    """Each sequence that it was in, outermost first, and its step there, counted across repeats."""
    fraction: float | None
    """The part of that step that was done; None for a usage trace."""


class Run:
    """One execution of a profile on an allocation.

    Attributes:
        name: What messages call the job.
        code: Batsim's return code, once it has ended.
        energy: Joules that its hosts drew, each host's split equally among the jobs that held it.
    """

    __slots__ = (
        "_costs",
        "_executors",
        "_hosts",
        "_on_end",
        "_path",
        "_rank",
        "_ranks",
        "_step",
        "_step_start",
        "_storage",
        "_task",
        "_timer",
        "code",
        "end",
        "energy",
        "limit",
        "name",
        "nodes",
        "start",
        "state",
    )
    _executors: Sequence[int]
    _hosts: list[int]
    _on_end: Callable[["Run"], None]
    _rank: int
    _step: Profile
    _step_start: float
    _storage: Mapping[str, int]

    def __init__(self, name: str, nodes: NodeSet, start: float, limit: float) -> None:
        self.name, self.nodes, self.start, self.limit = name, nodes, start, limit
        self.end = inf
        self.state = State.RUNNING
        self.code = 0
        self.energy = 0.0
        self._path: list[tuple[Composed, int]] = []
        self._costs: dict[int, Cost] = {}
        self._task: RunTask | None = None
        self._timer: Timer | None = None
        self._ranks: Ranks[Run] | None = None


class RunTask(Task):
    __slots__ = ("computing", "remaining", "run", "since")
    run: Run
    computing: list[int]
    remaining: float
    """The work left at the time `since`."""
    since: float


class Engine:
    """The platform and what runs on it. It decides nothing: a driver starts jobs and moves time."""

    def __init__(
        self, platform: Platform, *, energy: bool = False, clock: Clock | None = None
    ) -> None:
        platform.require_modelled()
        self._platform = platform
        self.clock = clock or Clock()
        self._sharing = Sharing()
        self.hosts = Hosts(platform, self.clock, self._sharing, energy=energy)
        self._costs = Costs(platform, self.hosts.processor)

    def start(
        self,
        name: str,
        profile: Profile,
        nodes: NodeSet,
        limit: float,
        on_end: Callable[[Run], None],
        *,
        storage: Mapping[str, int] | None = None,
        mapping: Sequence[int] | None = None,
    ) -> Run:
        """Start a job now. `on_end` is called from `advance`, unless the job is killed.

        With `mapping`, executor i runs on the `mapping[i]`-th of the nodes.
        """
        run = Run(name, nodes, self.clock.now, limit)
        ids = run._hosts = list(nodes)
        run._executors = ids if mapping is None else [ids[place] for place in mapping]
        run._storage, run._on_end = storage or {}, on_end
        run.energy = -self.hosts.hold(ids, +1)
        self._enter(run, profile)
        return run

    def kill(self, run: Run) -> Progress:
        """Stop a running job at once."""
        now, step, task = self.clock.now, run._step, run._task
        fraction = 0.0
        if task:
            fraction = 1 - task.remaining + task.rate * (now - task.since)
        elif isinstance(step, Delay) and step.seconds:
            fraction = (now - run._step_start) / step.seconds
        self._leave_step(run)
        self._close(run, State.KILLED, -1 if isinstance(step, Delay | UsageTrace) else -2)
        return Progress(run._path, None if isinstance(step, UsageTrace) else min(fraction, 1.0))

    def next_time(self) -> float:
        """When anything next happens; `math.inf` if nothing will."""
        if self._sharing.disturbed:
            self._share()
        return self.clock.next_time()

    def advance(self, until: float = inf) -> bool:
        """Play the next instant at which anything happens, or move to `until` if that is first.

        False means that nothing will ever happen again, and time has not moved.
        """
        clock, time = self.clock, self.next_time()
        if time >= until - slack(time):
            time = until
        if time == inf:
            return False
        clock.now = max(clock.now, time)
        clock.fire()
        return True

    def _enter(self, run: Run, step: Profile) -> None:
        """Begin a step, or the first one inside it."""
        while isinstance(step, Composed) and step.steps and step.repeat:
            run._path.append((step, 0))
            step = step.steps[0]
        run._step, run._step_start, run._rank = step, self.clock.now, self.clock.new_rank()
        self._begin_step(run)

    def _begin_step(self, run: Run) -> None:
        now, step = self.clock.now, run._step
        if isinstance(step, Composed):
            self._wait(run, now, self._complete_step)
        elif isinstance(step, Delay):
            margin = run.limit - (now - run.start) - step.seconds
            killed_on_a_tie = not isinstance(step, Busy) and margin <= slack(now)
            if isinstance(step, Busy):
                self.hosts.occupy(run._hosts, +1)
            self._wait(run, inf if killed_on_a_tie else now + step.seconds, self._complete_step)
        elif isinstance(step, UsageTrace):
            self._wait(run, inf, self._complete_step)
            launch, on_end = partial(self._start_part, run), partial(self._complete_step, run)
            run._ranks = Ranks(step, self._platform, run._executors, launch, on_end)
        elif (cost := self._cost(run, step)).latency:
            self._wait(run, now + cost.latency, self._work)
        else:
            self._work(run)

    def _start_part(
        self, run: Run, step: Profile, executors: Sequence[int], on_end: Callable[[Run], None]
    ) -> Run:
        """One task of a rank. It is its job that holds the hosts and has the limit."""
        part = Run(run.name, run.nodes, self.clock.now, inf)
        part._hosts, part._executors, part._storage, part._on_end = [], executors, {}, on_end
        self._enter(part, step)
        return part

    def _cost(self, run: Run, step: Profile) -> Cost:
        if id(step) not in run._costs:  # a sequence repeats its steps on the same hosts
            try:
                run._costs[id(step)] = self._costs.of(step, run._executors, run._storage)
            except DecisionError as error:
                raise DecisionError(f"job {run.name} cannot run on {run.nodes}: {error}.") from None
        return run._costs[id(step)]

    def _work(self, run: Run) -> None:
        cost = self._cost(run, run._step)
        if not cost.entries:
            self._wait(run, self.clock.now, self._complete_step)
            return
        task = run._task = RunTask(cost.entries, cost.window)
        task.run, task.computing = run, cost.computing
        task.remaining, task.since = 1.0, self.clock.now
        run._timer = None
        self._sharing.add(task)

    def _share(self) -> None:
        now = self.clock.now
        reloaded: list[int] = []
        for task in cast(list[RunTask], self._sharing.solve()):
            run = task.run
            if task.x == task.rate and run._timer:
                continue
            task.remaining -= task.rate * (now - task.since)
            task.rate, task.since = task.x, now
            self.clock.cancel(run._timer)
            end = now + task.remaining / task.rate if task.rate else inf
            self._wait(run, end, self._complete_step)
            reloaded += task.computing
        self.hosts.measure(reloaded)

    def _wait(self, run: Run, time: float, then: Callable[[Run], None]) -> None:
        """Go on at `time`, unless the job's limit comes first. Work that just fits succeeds."""
        deadline = run.start + run.limit
        if time >= deadline:
            if time > deadline + slack(deadline):
                then = self._time_out
            time = deadline
        run._timer = self.clock.at(time, partial(then, run), run._rank) if time < inf else None

    def _complete_step(self, run: Run) -> None:
        self._leave_step(run)
        code, path = run._step.ret, run._path
        while path and not code:
            sequence, index = path.pop()
            index += 1
            if index < len(sequence.steps) * sequence.repeat:
                path.append((sequence, index))
                self._enter(run, sequence.steps[index % len(sequence.steps)])
                return
            code = sequence.ret
        self._close(run, State.FAILED if code else State.SUCCEEDED, code)
        run._on_end(run)

    def _time_out(self, run: Run) -> None:
        self._leave_step(run)
        self._close(run, State.TIMED_OUT, -1)
        run._on_end(run)

    def _leave_step(self, run: Run) -> None:
        self.clock.cancel(run._timer)
        if task := run._task:
            run._task = None
            self._sharing.remove(task)
            self.hosts.measure(task.computing)
        elif isinstance(run._step, Busy):
            self.hosts.occupy(run._hosts, -1)
        elif ranks := run._ranks:
            run._ranks = None
            for part in ranks.parts.values():
                self._leave_step(part)

    def _close(self, run: Run, state: State, code: int) -> None:
        run.end, run.state, run.code = self.clock.now, state, code
        run.energy += self.hosts.hold(run._hosts, -1)
        run._costs.clear()
