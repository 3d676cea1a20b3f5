"""The batch policies, second by second and with nothing clever. They share no code with ours."""

from itertools import count
from math import inf


def schedule(policy, nodes, jobs):
    """The start of each job. Times are whole seconds."""
    starts, waiting, state, now = {}, [], {}, 0
    while len(starts) < len(jobs):
        ends = {i: start + min(jobs[i][1], jobs[i][2]) for i, start in starts.items()}
        arrivals = [i for i, job in enumerate(jobs) if job[3] == now]
        waiting += arrivals
        if arrivals or now in ends.values():
            held = [(starts[i] + jobs[i][2], jobs[i][0]) for i in starts if ends[i] > now]
            state["ended"] = now in ends.values()
            queue = [(i, jobs[i][0], jobs[i][2]) for i in waiting]
            for i in policy(now, nodes, held, queue, state):
                starts[i] = now
                waiting.remove(i)
        now += 1
    return [starts[i] for i in range(len(jobs))]


def _free(nodes, held, time):
    return nodes - sum(size for end, size in held if end > time)


def fcfs(now, nodes, held, queue, state):
    started = []
    while queue and queue[0][1] <= _free(nodes, held, now):
        i, size, limit = queue.pop(0)
        held.append((now + limit, size))
        started.append(i)
    return started


def easy(now, nodes, held, queue, state):
    started = fcfs(now, nodes, held, queue, state)
    if not queue:
        return started
    needed = queue[0][1]
    times = [end for end, _ in held if end < inf and _free(nodes, held, end) >= needed]
    shadow = min(times, default=None)
    for i, size, limit in queue[1:]:
        tried = [*held, (now + limit, size)]
        harmless = limit < inf if shadow is None else _free(nodes, tried, shadow) >= needed
        if size <= _free(nodes, held, now) and harmless:
            held = tried
            started.append(i)
    return started


def conservative(now, nodes, held, queue, state, depth=inf):
    slots, started = state.setdefault("slots", {}), []

    def fits(start, size, limit):
        return all(
            _free(nodes, held, time) - sum(q for a, b, q in slots.values() if a <= time < b) >= size
            for time in range(start, start + limit)
        )

    promised = 0
    for i, size, limit in queue:
        if i in slots and state["ended"]:
            del slots[i]
            start = next(time for time in count(now) if fits(time, size, limit))
            slots[i] = start, start + limit, size
    for i, size, limit in queue:
        if i not in slots:
            tried = count(now) if promised < depth else [now]
            if (start := next((time for time in tried if fits(time, size, limit)), None)) is None:
                continue
            slots[i] = start, start + limit, size
        if slots[i][0] == now:
            started.append(i)
        else:
            promised += 1
    for i in started:
        del slots[i]
    return started
