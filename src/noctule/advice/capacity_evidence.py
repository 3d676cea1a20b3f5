"""What one run says beyond its summary: the log's own figures, and the resource that is short."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise
from math import inf
from statistics import fmean
from typing import Any

from noctule.metrics.jobs import percentile
from noctule.model.job import Job, spec_of
from noctule.model.needs import RESOURCES, WHOLE, Layout
from noctule.model.platform import Platform

_MOSTLY_HELD, _CLOSE = 0.5, 0.03


def recorded_figures(jobs: Sequence[Job]) -> dict[str, Any]:
    """Those of the summary that the log has too. Waits that are all 0 were not recorded."""
    known = [
        (s.recorded_wait, s.runtime) for s in map(spec_of, jobs) if s.recorded_wait is not None
    ]
    waits = sorted(wait for wait, _ in known)
    if not any(waits):
        return {}
    responses = [wait + (runtime or 0.0) for wait, runtime in known]
    return {
        "mean_wait": fmean(waits),
        "p95_wait": percentile(waits, 95),
        "max_wait": waits[-1],
        "mean_response": fmean(responses),
        "max_response": max(responses),
    }


def held_while_waiting(
    jobs: Sequence[Job], platform: Platform, node: str | None = None
) -> dict[str, float]:
    """Resource -> the share that was held of the nodes that a waiting job could use.

    It is the mean over all the seconds that jobs waited, and the largest comes first. A job counts
    only for the resources that it asks for. One that takes whole nodes asks for `nodes`.

    Args:
        node: Count only the waits of the jobs that could use the node of this name.
    """
    layout, names = Layout(platform), (*RESOURCES, "nodes")
    kinds = list(layout.kinds.items())
    kind_at = {n: at for at, (_, m) in enumerate(kinds) for n in range(layout.size) if m >> n & 1}
    counted = sum(1 << host.id for host in platform.hosts if host.name == node) if node else -1
    steps: dict[float, Any] = defaultdict(Counter)
    users: dict[int, list[tuple[float, int]]] = defaultdict(list)
    for job in (job for job in jobs if job.attempts):
        needs = spec_of(job).needs or WHOLE
        allowed = layout.allowed(needs, job.partition)
        usable = tuple(at for at, (_, nodes) in enumerate(kinds) if nodes & allowed)
        asks = [3] if needs.is_whole else [r for r in range(3) if needs[r]]
        for asked in asks if allowed & counted else ():
            steps[job.submit]["waiting", usable, asked] += 1
            steps[job.attempts[0].start]["waiting", usable, asked] -= 1
        for attempt in job.attempts:
            for time, sign in (attempt.start, 1), (attempt.end, -1):
                for at, count in Counter(kind_at[n] for n in attempt.nodes).items():
                    for r, amount in enumerate(kinds[at][0][:3] if needs.is_whole else needs[:3]):
                        steps[time][at, r] += sign * count * (amount if amount < inf else 0)
                    steps[time][at, 3] += sign * count * needs.is_whole
                for n in () if needs.is_whole else attempt.nodes:
                    users[n].append((time, sign))
    for n, changes in users.items():  # a node with any job on it is not free as a whole
        present = 0
        for time, sign in sorted(changes):
            steps[time][kind_at[n], 3] += bool(present + sign) - bool(present)
            present += sign
    sizes = [[n * nodes.bit_count() for n in (*kind[:3], 1)] for kind, nodes in kinds]
    state: Counter[tuple[Any, ...]] = Counter()
    held, waited = [0.0] * 4, [0.0] * 4
    for time, later in pairwise(sorted(steps)):
        state.update(steps[time])
        for key, count in state.items():
            if count and key[0] == "waiting":
                _, usable, r = key
                if 0 < (total := sum(sizes[at][r] for at in usable)) < inf:
                    waited[r] += (seconds := count * (later - time))
                    held[r] += seconds * sum(state[at, r] for at in usable) / total
    # A resource that few of the waiting jobs ask for explains little of the waiting.
    shares = {names[r]: held[r] / waited[r] for r in (2, 0, 1, 3) if waited[r] > max(waited) / 10}
    return dict(sorted(shares.items(), key=lambda item: -round(item[1], 2)))


def short_of(held: dict[str, float]) -> list[str]:
    bar = max(_MOSTLY_HELD, max(held.values(), default=0.0) - _CLOSE)
    return [resource for resource, share in held.items() if share > bar]
