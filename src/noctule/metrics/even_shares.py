"""Batsim's compute sharing, which states no amounts: k jobs on a node hold 1 / k of it each."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence

from noctule.metrics.schedule import Schedule
from noctule.model.nodeset import NodeSet


def share_evenly(ran: Schedule, nodes: Sequence[NodeSet]) -> tuple[list[float], Schedule]:
    """The mean nodes that each entry held, and the stretches in which nodes were busy.

    The stretches stand for the entries in the metrics of the machine, where a node counts once.
    """
    edges = sorted({edge for each in nodes for edge in each.bounds})
    changes: dict[int, list[tuple[float, int, int]]] = defaultdict(list)
    kept = [0.0] * len(nodes)
    for row, (start, end, own) in enumerate(zip(ran.start, ran.end, nodes, strict=True)):
        if start < end:
            kept[row] = ran.useful[row] / (end - start) if ran.useful else 1.0
            for low, high in own.intervals():
                for block in range(bisect_left(edges, low), bisect_left(edges, high)):
                    changes[block] += (start, 1, row), (end, -1, row)
    areas, starts, ends, sizes, useful = [0.0] * len(nodes), [], [], [], []
    for block, events in changes.items():
        width, jobs = edges[block + 1] - edges[block], 0
        since = area_of_each = keeping = 0.0
        for time, sign, row in sorted(events):
            if jobs and since < time:
                area_of_each += width * (time - since) / jobs
                starts.append(since)
                ends.append(time)
                sizes.append(width)
                useful.append((time - since) * keeping / jobs)
            areas[row] -= sign * area_of_each
            since, jobs, keeping = time, jobs + sign, keeping + sign * kept[row]
    rows = zip(areas, ran.start, ran.end, ran.size, strict=True)
    means = [area / (end - start) if start < end else size for area, start, end, size in rows]
    first = min(ran.submit, default=0.0)
    return means, Schedule([first] * len(starts), starts, ends, sizes, useful)
