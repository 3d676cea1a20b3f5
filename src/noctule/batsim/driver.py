"""Drives the cluster from Batsim's events, so that it meets the same instants as when embedded.

Batsim's clock trails the true instants by the time that its own notifications take, and it may
spread one instant over several messages. But we know when most things are due: the submissions of
a workload that we have read, and the end of a delay. So an instant waits until all that is due at
it has been heard, and then happens at its exact time. Only where Batsim is later than the
tolerance, as on a platform with latency, does the policy decide at Batsim's time.
"""

from collections import Counter
from collections.abc import Mapping
from heapq import heappop, heappush
from math import inf

from noctule.batsim.agenda import END, SERVICE, SUBMISSION, Agenda, Due
from noctule.batsim.orders import Orders, Stores
from noctule.core.cluster import Stop
from noctule.core.dispatcher import Dispatcher
from noctule.model import events as e
from noctule.model.decisions import CallAt, Decision, FinishRegistration, Reject
from noctule.model.errors import InputError, SimulationError, first_few
from noctule.model.job import Attempt, State, profile_of, timed_end
from noctule.model.nodeset import NodeSet
from noctule.model.profiles import Composed, Delay
from noctule.model.record import Record
from noctule.model.workload import JobSpec

_PRECISION = 1e-6
"""Seconds. Batsim 4 prints its times to this."""
_PATIENCE = 1.0
"""Simulated seconds for which an instant waits for an event that is due."""
_PROGRESS_EVERY = 256
"""Messages."""


class Driver:
    """Takes the events of each message after the first, and gives the decisions of its reply.

    Args:
        static: Key -> job, for every job of Batsim's workload files, in the order of their
            submission. None if the files could not be read.
        withheld: The keys among them that the cluster is not to get, as an agent submits them.
    """

    def __init__(
        self,
        dispatcher: Dispatcher,
        began: e.Began,
        stores: Stores,
        static: Mapping[str, JobSpec] | None,
        withheld: frozenset[str] = frozenset(),
    ) -> None:
        self.static = static
        self.orders = Orders(stores, began.dynamic_jobs)
        self.orders.equivalents = dispatcher.cluster.launches.equivalents
        self.orders.maps_executors = began.maps_executors
        self.record: Record | None = None
        """Set when the last job has ended."""
        self.tolerance = 0.0
        self._dispatcher, self._cluster = dispatcher, dispatcher.cluster
        self._withheld, self._dynamic_jobs = withheld, began.dynamic_jobs
        self._agenda = Agenda()
        self._submissions: dict[str, Due] = {}
        self._ends: dict[Attempt, Due] = {}
        self._calls: list[float] = []
        self._unavailable = NodeSet()
        self._ignored: Counter[str] = Counter()
        self._to_submit = self._messages = 0
        self._all_announced = static is not None
        self._now, self._until = 0.0, inf

        for key, spec in (static or {}).items():
            if key not in withheld:
                self._submissions[key] = self._expect(spec.submit, key, spec, heard=False)
        self._wake(0.0)
        dispatcher.begin()

    def react(self, now: float, events: list[e.Event]) -> list[Decision]:
        self._now = now
        decisions: list[Decision] = []
        for event in events:
            if type(event) is e.Completed:  # these two are most events, and `match` is slow
                self._completed(event.time, event.key, event.state)
            elif type(event) is e.Submitted and event.key not in self._withheld:
                self._submitted(event.key, event.spec)
            else:
                self._hear(event, decisions)
        if self.record is None:
            self._advance()
        if self.orders.backlog:
            self.orders.send(decisions)
        if self.record is None:
            self._ask_for_call(decisions)
        elif self._dynamic_jobs and not self.orders.backlog:
            self._dynamic_jobs = False
            decisions.append(FinishRegistration())
        self._messages += 1
        if not self._messages % _PROGRESS_EVERY:
            self._dispatcher.report_progress()
        return decisions

    def state(self) -> str:
        """Where the run stands, for a message about a simulator that is silent or gone."""
        waiting = [job.id for job in self._cluster.queue[:6]]
        names = f" ({first_few(waiting)})" if waiting else ""
        return (
            f"at {self._now:g} s, with {len(self._cluster.running)} of the jobs running and "
            f"{len(self._cluster.queue)} waiting{names}"
        )

    # Events

    def _hear(self, event: e.Event, decisions: list[Decision]) -> None:
        match event:
            case e.Submitted(_, withheld, _):
                decisions.append(Reject(withheld))
            case e.Called() if self._calls:
                heappop(self._calls)
            case e.Killed(_, keys):
                self.orders.killed(keys)
            case e.PstateChanged(_, nodes, pstate):
                self.orders.switched(nodes, pstate)
            case e.AvailabilityChanged(time, nodes, available):
                time = self._instant_near(time)
                self._agenda.add(time, SERVICE, self._set_available, nodes, available, heard=True)
            case e.NoMoreJobs():
                self._all_announced = True
            case e.Unknown(_, kind):
                self._ignored[kind] += 1

    def _submitted(self, key: str, spec: JobSpec) -> None:
        if due := self._submissions.pop(key, None):
            if due.arguments[1] is spec and not due.heard:
                due.heard = True
                return
        elif self.static is None and self.record is None:
            time = max(min(spec.submit, self._now), self._cluster.now)
            self._expect(time, key, spec, heard=True)
            return
        raise InputError(
            f"Batsim submits {key} otherwise than its workload file says here; was the file "
            "changed, or has Batsim's machine another of the same name?"
        )

    def _expect(self, time: float, key: str, spec: JobSpec, *, heard: bool) -> Due:
        self._to_submit += 1
        if isinstance(spec.profile, Composed) and spec.profile_name:
            place = key.partition("!")[0], spec.profile_name
            self.orders.composed.setdefault(id(spec.profile), place)
        return self._agenda.add(time, SUBMISSION, self._submit, key, spec, heard=heard)

    def _completed(self, time: float, key: str, state: State) -> None:
        attempt = self.orders.ended(key)
        if attempt is None:
            raise SimulationError(f"Batsim tells of the end of {key}, which does not run.")
        if due := self._ends.pop(attempt, None):
            if time >= due.time - self.tolerance:
                if state is State.FAILED:  # Batsim 5 forwards a profile without its return code
                    due.arguments = attempt, state
                due.heard = True
                return
            self._agenda.discard(due)
        if attempt.state is State.RUNNING:
            self._agenda.add(self._instant_near(time), END, self._end, attempt, state, heard=True)

    def _instant_near(self, time: float) -> float:
        """When an event that nobody foresaw takes place: Batsim's time is only rounded."""
        for instant in (self._agenda.next_time, self._dispatcher.timers.next_time):
            if abs(instant - time) <= 2 * _PRECISION:
                return instant
        return max(min(time, self._now), self._cluster.now)

    # Instants

    def _advance(self) -> None:
        dispatcher, agenda, timers = self._dispatcher, self._agenda, self._dispatcher.timers
        reach = self._now + self.tolerance
        self._wake_for_caller()
        while agenda.next_time <= reach or timers.next_time <= reach:
            time = agenda.next_time if agenda.next_time < timers.next_time else timers.next_time
            if not agenda.is_heard(time):
                if self._now < time + _PATIENCE or not self._stop_expecting(agenda.unheard(time)):
                    return
                continue
            if time > self._now + _PRECISION and time < agenda.next_time:
                break  # a timer that is near, but not due
            self._cluster.now = time
            for due in agenda.pop(time):
                due.apply(*due.arguments)
            if self._now - time > self.tolerance and timers.next_time > time:
                self._wake(self._now)
            else:
                while dispatcher.step() or time >= dispatcher.until:
                    dispatcher.suspend()
                    self._wake_for_caller()
            if dispatcher.outbox:
                self._collect()
            if not self._to_submit and agenda.next_time > self._now and self._is_over():
                return self._close()
        if agenda.next_time == inf and self._is_over():  # the last submission may be news
            self._close()

    def _wake(self, time: float) -> None:
        """Make this time an instant."""
        self._agenda.add(time, END, tuple, heard=True)

    def _wake_for_caller(self) -> None:
        if (until := self._dispatcher.until) != self._until:
            self._until = until
            if self._cluster.now < until < inf:
                self._wake(until)

    def _stop_expecting(self, unheard: list[Due]) -> bool:
        """Let ends that are long overdue happen when they are heard. Gives whether any was."""
        overdue = [due for due in unheard if due.order[0] == END]
        for due in overdue:
            self._agenda.discard(due)
            del self._ends[due.arguments[0]]
        return bool(overdue)

    def _submit(self, key: str, spec: JobSpec) -> None:
        self._to_submit -= 1
        self.orders.submitted[self._dispatcher.submit(spec)] = key

    def _end(self, attempt: Attempt, state: State) -> None:
        if attempt.state is State.RUNNING:
            self._dispatcher.end(attempt, state)

    def _set_available(self, nodes: NodeSet, available: bool) -> None:
        if available:
            self._cluster.nodes.restore(nodes & self._unavailable)
            self._unavailable -= nodes
        elif fresh := nodes & NodeSet(range(self._cluster.size)) - self._unavailable:
            self._cluster.nodes.withdraw(fresh)
            self._unavailable |= fresh

    def _collect(self) -> None:
        """Take the cluster's instructions, and note which ends are now due or due no more."""
        outbox = self._dispatcher.outbox
        for item in outbox:
            if type(item) is Attempt and isinstance(delay := profile_of(item), Delay):
                time, state = timed_end(item, delay)
                self._ends[item] = self._agenda.add(time, END, self._end, item, state, heard=False)
            elif type(item) is Stop and (due := self._ends.pop(item.attempt, None)):
                self._agenda.discard(due)
        self.orders.backlog += outbox
        outbox.clear()

    def _is_over(self) -> bool:
        if self._to_submit or not self._all_announced:
            return False
        if self._unavailable and self._cluster.queue:  # only Batsim knows if those come back
            return False
        return self._dispatcher.is_over()

    def _close(self) -> None:
        self.record = self._dispatcher.close()
        self._collect()
        for kind, count in self._ignored.items():
            self.record.warnings.append(f"Events of the type {kind!r} had no effect: {count}.")

    def _ask_for_call(self, decisions: list[Decision]) -> None:
        """A call cannot be cancelled, so ask for one only if nothing else will wake us in time."""
        agenda = self._agenda
        time = self._dispatcher.timers.next_time
        if agenda.next_time <= time:
            time = agenda.next_time
            if time == inf or not agenda.is_heard(time):
                return
        if not self._calls or time < self._calls[0]:
            heappush(self._calls, time)
            decisions.append(CallAt(max(time, self._now + 2 * _PRECISION)))
