"""Where node time goes under failures: seven shares that sum to 1.

After Du, Marchal, Pallez and Robert (2022). Useful time is what jobs held, less their checkpoints,
their recoveries and the work that a failure or a theft destroyed. A checkpoint or a recovery that
is cut short still counts as one. Nodes that run best-effort tasks count as idle.
Work that something else destroyed, such as a request that was too short, is an eighth share.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable
from math import inf
from operator import attrgetter
from typing import NamedTuple

from noctule.metrics.schedule import Window
from noctule.model.nodeset import NodeSet
from noctule.model.portions import Kinds
from noctule.model.record import Span

FAILED, STOLEN = "node failure", "node stolen"
"""The reasons with which such attempts end."""
LOST = "lost_node_seconds"
SHARES = (
    "useful_share",
    "checkpoint_share",
    "recovery_share",
    "failure_loss_share",
    "stealing_loss_share",
    "idle_share",
    "down_share",
)
OTHER_LOSS = "other_loss_share"
"""Given only for a run in which work was lost neither to a failure nor to a theft."""
_LOSSES: dict[str | None, str] = {FAILED: "failure_loss_share", STOLEN: "stealing_loss_share"}
_SLACK = 1e-5
"""Seconds. Result files round their times."""
_start = attrgetter("start")


class Held(NamedTuple):
    """One attempt of a normal job. `used` is as in `Weights`, and None for whole nodes."""

    job_id: str
    start: float
    end: float
    nodes: NodeSet
    reason: str | None
    used: float | None = None


def node_time(
    attempts: Iterable[Held],
    spans: Iterable[Span],
    nodes: int,
    window: Window,
    kinds: Kinds | None = None,
) -> dict[str, float | None]:
    """`lost_node_seconds` and the `SHARES` over a window. An empty window has no shares."""
    first, last = window

    def inside(start: float, end: float) -> float:
        return max(0.0, min(end, last) - max(start, first))

    busy = 0.0
    of_job: dict[tuple[str, NodeSet], list[Held]] = defaultdict(list)
    for attempt in sorted(attempts, key=_start):
        busy += (len(attempt.nodes) if attempt.used is None else attempt.used) * inside(
            attempt.start, attempt.end
        )
        if attempt.start < attempt.end:
            of_job[attempt.job_id, attempt.nodes].append(attempt)

    def owner(span: Span) -> Held | None:
        """By its nodes too, since two workloads may share an id."""
        known = of_job.get((span.job_id, span.nodes), [])
        begun = bisect_right(known, span.start, key=_start)
        return known[begun - 1] if begun and known[begun - 1].end >= span.end - _SLACK else None

    def width(span: Span) -> float:
        attempt = owner(span) if kinds else None
        return len(span.nodes) if attempt is None or attempt.used is None else attempt.used

    seconds = dict.fromkeys(SHARES, 0.0)
    down_until: dict[int, float] = {}
    for span in sorted(spans, key=_start):
        start, end, held, kind, _ = span
        if kind in ("checkpoint", "recovery"):
            seconds[f"{kind}_share"] += width(span) * inside(start, end)
        elif kind == "lost" and (cut := owner(span)):
            share = _LOSSES.get(cut.reason, OTHER_LOSS)
            seconds[share] = seconds.get(share, 0.0) + width(span) * inside(start, end)
        elif kind == "down":
            for node in held:  # a node may fail while it is already down
                out = inside(max(start, down_until.get(node, -inf)), end)
                seconds["down_share"] += out * kinds.weights(NodeSet([node])).used if kinds else out
                down_until[node] = max(end, down_until.get(node, -inf))

    offered = nodes * (last - first)
    lost = sum(seconds.get(share, 0.0) for share in (*_LOSSES.values(), OTHER_LOSS))
    seconds["useful_share"] = busy - lost - seconds["checkpoint_share"] - seconds["recovery_share"]
    seconds["idle_share"] = offered - busy - seconds["down_share"]
    return {LOST: lost} | {
        share: time / offered if offered else None for share, time in seconds.items()
    }
