"""Where a Gantt chart draws each job within a shared node. The simulation only counts cores."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from heapq import heappop, heappush
from math import inf

from noctule.charts.results import Results
from noctule.formats.jobs_csv import SLACK
from noctule.metrics.resources import Holding

Bands = list[tuple[float, float]]
"""Stretches of the axis of nodes, on which node n reaches from n to n + 1."""
_THINNEST = 1e-9


def bands_of(run: Results) -> list[Bands] | None:
    """For each normal attempt, bands as thick as its share of each node. None if none is shared."""
    if not run.shares_nodes:
        return None
    holdings = run.holdings
    rows: dict[int, list[int]] = defaultdict(list)
    for row in sorted(range(len(holdings)), key=lambda row: holdings[row].start):
        if holdings[row].end - holdings[row].start > SLACK:
            for node in holdings[row].nodes:
                rows[node].append(row)
    bands: list[Bands] = [[] for _ in holdings]
    for node in sorted(rows):
        own = [holdings[row] for row in rows[node]]
        if run.kinds and (main := run.kinds.main) is not None:
            has = run.kinds.capacities[run.kinds.of_node[node]][main]
            shares = [
                h.amounts[main] / has if h.amounts and has else float(not h.amounts) for h in own
            ]
        else:
            shares = [1 / most for most in _most_at_once(own)]
        for row, taken in zip(rows[node], _stack(own, shares), strict=True):
            for low, high in taken:
                _add(bands[row], node + low, node + high)
    return bands


def _stack(holdings: Sequence[Holding], shares: Sequence[float]) -> Iterator[Bands]:
    """Each takes the lowest gap that holds it, or else several."""
    free: Bands = [(0.0, 1.0)]
    running: list[tuple[float, Bands]] = []
    for holding, share in zip(holdings, shares, strict=True):
        while running and running[0][0] <= holding.start + SLACK:
            gaps, free = sorted(free + heappop(running)[1]), []
            for gap in gaps:
                _add(free, *gap)
        at = next((n for n, (low, high) in enumerate(free) if high - low > share - _THINNEST), 0)
        taken: Bands = []
        while share > _THINNEST and at < len(free):
            low, high = free.pop(at)
            taken.append((low, top := min(low + share, high)))
            share -= top - low
            if high - top > _THINNEST:
                free.insert(at, (top, high))
        heappush(running, (holding.end, taken))
        yield taken


def _most_at_once(holdings: Sequence[Holding]) -> list[int]:
    most = [1] * len(holdings)
    running: list[int] = []
    for row, holding in enumerate(holdings):
        running = [row, *(r for r in running if holdings[r].end > holding.start + SLACK)]
        for other in running:
            most[other] = max(most[other], len(running))
    return most


def _add(bands: Bands, low: float, high: float) -> None:
    """Above the others, joined to the last if it touches that."""
    if low - (bands[-1][1] if bands else -inf) < _THINNEST:
        low = bands.pop()[0]
    bands.append((low, high))
