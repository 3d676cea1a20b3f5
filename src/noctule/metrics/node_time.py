"""Where node time goes under failures: seven shares that sum to 1.

After Du, Marchal, Pallez and Robert (2022). Useful time is what jobs held, less their checkpoints,
their recoveries and the work that a failure or a theft destroyed. A checkpoint or a recovery that
is cut short still counts as one. Nodes that run best-effort tasks count as idle.
"""

from collections import defaultdict
from collections.abc import Iterable
from math import inf
from typing import NamedTuple

from noctule.metrics.schedule import Window
from noctule.model.record import Span

FAILED, STOLEN = "node failure", "node stolen"
"""The reasons with which such attempts end."""
SHARES = (
    "useful_share",
    "checkpoint_share",
    "recovery_share",
    "failure_loss_share",
    "stealing_loss_share",
    "idle_share",
    "down_share",
)
_LOSSES = {FAILED: "failure_loss_share", STOLEN: "stealing_loss_share"}


class Held(NamedTuple):
    """One attempt of a normal job."""

    job_id: str
    start: float
    end: float
    size: int
    reason: str | None


def node_time(
    attempts: Iterable[Held], spans: Iterable[Span], nodes: int, window: Window
) -> dict[str, float | None]:
    """`lost_node_seconds` and the `SHARES` over a window. An empty window has no shares."""
    first, last = window

    def inside(start: float, end: float) -> float:
        return max(0.0, min(end, last) - max(start, first))

    busy = 0.0
    losses: dict[str, list[tuple[Held, str]]] = defaultdict(list)
    for attempt in attempts:
        busy += attempt.size * inside(attempt.start, attempt.end)
        if attempt.reason in _LOSSES:
            losses[attempt.job_id].append((attempt, _LOSSES[attempt.reason]))

    seconds = dict.fromkeys(SHARES, 0.0)
    down_until: dict[int, float] = {}
    for start, end, held, kind, job_id in sorted(spans, key=lambda span: span.start):
        if kind in ("checkpoint", "recovery"):
            seconds[f"{kind}_share"] += len(held) * inside(start, end)
        elif kind == "lost":
            shares = (share for a, share in losses[job_id] if a.start <= start < a.end)
            if share := next(shares, None):  # other features lose work for other reasons
                seconds[share] += len(held) * inside(start, end)
        elif kind == "down":
            for node in held:  # a node may fail while it is already down
                seconds["down_share"] += inside(max(start, down_until.get(node, -inf)), end)
                down_until[node] = max(end, down_until.get(node, -inf))

    offered = nodes * (last - first)
    lost = seconds["failure_loss_share"] + seconds["stealing_loss_share"]
    seconds["useful_share"] = busy - lost - seconds["checkpoint_share"] - seconds["recovery_share"]
    seconds["idle_share"] = offered - busy - seconds["down_share"]
    return {"lost_node_seconds": lost} | {
        share: time / offered if offered else None for share, time in seconds.items()
    }
