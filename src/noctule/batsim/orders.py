"""Carrying the cluster's instructions out on Batsim, which knows jobs but not attempts."""

from collections import deque
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from math import inf

from noctule.batsim.protocol.codec import key_of
from noctule.core.cluster import Instruction, Stop
from noctule.formats.batsim_profiles import UNTOLD
from noctule.model.decisions import Decision, Execute, Kill, Register, Reject, SetPstate
from noctule.model.errors import InputError
from noctule.model.job import Attempt, Job, State, profile_of, spec_of
from noctule.model.nodeset import NodeSet
from noctule.model.profiles import Busy, Composed, Delay, Profile, storage_labels
from noctule.model.workload import JobSpec

Stores = Callable[[Collection[str]], Mapping[str, int]]
"""Storage labels -> the id of the store for each."""
_UNTIL_KILLED = Delay(1e15)


class Orders:
    """A first attempt runs as the submitted job if nothing about it has changed. Any other is a
    dynamic job, and one that an agent will end is a delay that lasts until it is killed.

    Batsim confirms a kill or a switch only in a later message. What needs those nodes waits for
    that, and so that the order holds, so does everything behind it.

    Attributes:
        submitted: The keys of the jobs that wait in Batsim.
        running: Key -> attempt, until Batsim tells of its end.
        composed: id() of a composed profile -> its workload and its name in Batsim's files.
        equivalents: What to run in place of an attempt's own profile so that it draws power, and
            on how many cores of each node.
    """

    def __init__(self, stores: Stores, dynamic_jobs: bool) -> None:
        self.submitted: dict[Job, str] = {}
        self.running: dict[str, Attempt] = {}
        self.composed: dict[int, tuple[str, str]] = {}
        self.equivalents: dict[Attempt, tuple[Profile, Sequence[int]]] = {}
        self.maps_executors = False
        self.backlog: deque[Instruction] = deque()
        self._stores, self._dynamic_jobs = stores, dynamic_jobs
        self._keys: dict[Attempt, str] = {}
        self._dying: set[str] = set()
        self._switching: list[tuple[NodeSet, int]] = []
        self._registered = 0

    def ended(self, key: str) -> Attempt | None:
        """Batsim has told of this end, and has forgotten the job."""
        if attempt := self.running.pop(key, None):
            del self._keys[attempt]
        return attempt

    def killed(self, keys: Collection[str]) -> None:
        self._dying.difference_update(keys)

    def switched(self, nodes: NodeSet, pstate: int) -> None:
        if (nodes, pstate) in self._switching:
            self._switching.remove((nodes, pstate))

    def send(self, decisions: list[Decision]) -> None:
        """Add the decisions for as much of the backlog as Batsim is ready for."""
        backlog = self.backlog
        while backlog:
            item = backlog[0]
            if isinstance(item, Stop):
                if key := self._keys.get(item.attempt):
                    self._dying.add(key)
                    decisions.append(Kill([key]))
                else:  # it has just ended by itself, or never began
                    self._reject(item.attempt.job, decisions)
            elif isinstance(item, Job):
                self._reject(item, decisions)
            elif self._dying or (self._switching and self._is_switching(item.nodes)):
                return
            elif isinstance(item, SetPstate):
                if item.switches:
                    self._switching.append((item.nodes, item.pstate))
                decisions.append(item)
            elif item.state is State.RUNNING:
                self._start(item, decisions)
            backlog.popleft()

    def _is_switching(self, nodes: NodeSet) -> bool:
        return any(nodes & switching for switching, _ in self._switching)

    def _reject(self, job: Job, decisions: list[Decision]) -> None:
        if key := self.submitted.pop(job, None):
            decisions.append(Reject(key))

    def _start(self, attempt: Attempt, decisions: list[Decision]) -> None:
        profile, executors = self.equivalents.pop(attempt, None) or (profile_of(attempt), ())
        executors = executors if self.maps_executors else ()
        spec = spec_of(job := attempt.job)
        unchanged = attempt.limit == spec.walltime and profile == spec.profile
        if unchanged and len(attempt.nodes) == spec.size and job in self.submitted:
            key = self.submitted.pop(job)
        else:
            self._reject(job, decisions)
            spec = self._stand_in(attempt, profile)
            spec.size = sum(executors) or spec.size
            key = key_of(spec.workload, spec.id)
            decisions.append(Register(spec))
        self.running[key], self._keys[attempt] = attempt, key
        nodes, storage = attempt.nodes, None
        if not isinstance(spec.profile, Delay) and (labels := storage_labels(spec.profile)):
            stores = self._stores(labels)
            storage = {label: stores[label] for label in sorted(labels)}
            nodes = nodes or NodeSet(storage.values())  # staging must be given some host
        decisions.append(Execute(key, nodes, storage, executors))

    def _stand_in(self, attempt: Attempt, profile: Profile | None) -> JobSpec:
        """The dynamic job that runs an attempt."""
        job = attempt.job
        if not self._dynamic_jobs:
            raise InputError(
                f"job {job.id} runs again, or otherwise than it was submitted, for which Batsim "
                "needs --enable-dynamic-jobs; start it with that."
            )
        if profile is UNTOLD:
            raise InputError(
                f"job {job.id} runs again, but Batsim has not said what it does; start it with "
                "--forward-profiles-on-submission."
            )
        self._registered += 1
        name = f"{job.id}#{self._registered}"
        if profile is None:
            return JobSpec(name, attempt.start, len(attempt.nodes), inf, _UNTIL_KILLED)
        own, limit = profile_of(attempt), attempt.limit
        if own is None or (type(own) is Busy and own is not profile and own.seconds <= limit):
            limit = inf  # an equivalent ends by itself or by a kill, whatever Batsim's rounding
        spec = JobSpec(name, attempt.start, len(attempt.nodes), limit, profile)
        if isinstance(profile, Composed) and id(profile) in self.composed:
            workload, profile_name = self.composed[id(profile)]
            return replace(spec, workload=workload, profile_name=profile_name)
        return spec
