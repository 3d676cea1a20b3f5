"""The embedded backend for runs in which every attempt is a delay or a program."""

from collections.abc import Sequence
from heapq import heappop, heappush
from math import inf

from noctule.core.dispatcher import Dispatcher
from noctule.model.job import Attempt, State, timed_end
from noctule.model.profiles import Delay
from noctule.model.record import Record
from noctule.model.workload import JobSpec

_PROGRESS_EVERY = 4096
"""Instants."""


def run_delays(dispatcher: Dispatcher, specs: Sequence[JobSpec]) -> Record:
    """Submit `specs`, which are sorted by time, and run until every job has ended.

    Submissions stay out of the heap, and the loop calls as few functions as it can: it is most of
    the cost of replaying a log.
    """
    cluster, outbox, timers = dispatcher.cluster, dispatcher.outbox, dispatcher.timers
    end, submit, step = dispatcher.end, dispatcher.submit, dispatcher.step
    running = State.RUNNING
    ends: list[tuple[float, int, Attempt, State]] = []
    pending = iter(specs)
    spec = next(pending, None)
    next_submit = spec.submit if spec else inf
    now = 0.0
    serial = instants = 0

    dispatcher.begin()
    while True:
        cluster.now = now
        while ends and ends[0][0] <= now:
            _, _, attempt, state = heappop(ends)
            if attempt.state is running:
                end(attempt, state)
        while spec and next_submit <= now:
            submit(spec)
            spec = next(pending, None)
            next_submit = spec.submit if spec else inf
        step()
        if outbox:
            for item in outbox:
                if type(item) is Attempt and isinstance(delay := item._profile, Delay):
                    serial += 1
                    time, state = timed_end(item, delay)
                    heappush(ends, (time, serial, item, state))
            outbox.clear()
        if spec is None and dispatcher.is_over():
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
