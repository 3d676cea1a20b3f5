"""The embedded backend for runs in which every attempt is a delay or a program."""

from collections.abc import Sequence
from heapq import heappop, heappush
from math import inf

from noctule.core.cluster import RUNNING
from noctule.core.dispatcher import Dispatcher
from noctule.model.job import Attempt, State, timed_end
from noctule.model.profiles import Delay
from noctule.model.record import Record
from noctule.model.workload import JobSpec

_PROGRESS_EVERY = 4096
"""Instants."""


class DelayBackend:
    """Submits `specs`, which are sorted by time, and ends each attempt when its delay is over."""

    def __init__(self, dispatcher: Dispatcher, specs: Sequence[JobSpec]) -> None:
        self._dispatcher, self._specs = dispatcher, specs
        self._ends: list[tuple[float, int, Attempt, State]] = []
        self._submitted = self._serial = 0
        self._next_instant = 0.0
        dispatcher.begin()

    def run(self) -> Record | None:
        """Play until the dispatcher pauses or its `until` comes. Gives the record at the end.

        Submissions stay out of the heap, and the loop calls as few functions as it can: it is most
        of the cost of replaying a log.
        """
        dispatcher, specs, ends = self._dispatcher, self._specs, self._ends
        cluster, outbox, timers = dispatcher.cluster, dispatcher.outbox, dispatcher.timers
        end, submit, step = dispatcher.end, cluster.submit, dispatcher.stepper()
        until = dispatcher.until
        submitted, total, serial, running = self._submitted, len(specs), self._serial, RUNNING
        next_submit = specs[submitted].submit if submitted < total else inf
        now = cluster.now if dispatcher.has_work_now else min(self._next_instant, timers.next_time)
        instants = 0

        while now <= until:
            cluster.now = now
            while ends and ends[0][0] <= now:
                _, _, attempt, state = heappop(ends)
                if attempt.state is running:
                    end(attempt, state)
            while next_submit <= now:
                submit(specs[submitted])
                submitted += 1
                next_submit = specs[submitted].submit if submitted < total else inf
            if step():
                break
            if outbox:
                for item in outbox:
                    if type(item) is Attempt and isinstance(delay := item._profile, Delay):
                        serial += 1
                        time, state = timed_end(item, delay)
                        heappush(ends, (time, serial, item, state))
                outbox.clear()
            if submitted == total and dispatcher.is_over():
                return dispatcher.close()

            while ends and ends[0][2].state is not running:  # killed: its end is no instant
                heappop(ends)
            now = timers.next_time
            if next_submit < now:
                now = next_submit
            if ends and ends[0][0] < now:
                now = ends[0][0]
            if now == inf:
                raise dispatcher.stuck()
            instants += 1
            if not instants % _PROGRESS_EVERY:
                dispatcher.report_progress()
        else:
            cluster.now = until
        self._submitted, self._serial, self._next_instant = submitted, serial, now
        return None
