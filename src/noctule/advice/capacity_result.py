"""What a search for capacity finds."""

from dataclasses import dataclass, field
from typing import Any

from noctule.advice.capacity_search import (
    Figures,
)
from noctule.metrics.numbers import format_value


@dataclass
class Capacity:
    """What `find_capacity` returns.

    Attributes:
        nodes: "rigid" and "feedback" -> the smallest machine, or None if no size is enough.
        present_nodes: The size of the workload's own machine, if it is known.
        growth: The factor on the demand.
        draws: How many workloads each size was tried with.
        trials: For each replay and machine tried: `replay`, `nodes`, `met`, the worst value over
            the draws of each figure and count of jobs, and in `best` the best of each figure.
            `met` is None where the figures meet the target, but the replay disagrees with the log.
            Where `kinds` are given, `counts` has the number of each.
        recorded: The log's own values of the figures that it has, on `recorded_nodes` nodes.
        replayed: For each replay, the lowest and highest of those on the present machine and
            demand.
        kinds: If the machine is described or has unequal nodes, each kind that jobs may use:
            `like`, the name of one such node, `description`, `short`, `present`, and its count in
            the answer of each replay.
        held: On the present machine, the share of each resource that was held while jobs waited.
        short: The one that was held most, with any that come close, if over half of it was
            and more nodes can meet the target.
    """

    nodes: dict[str, int | None]
    present_nodes: int | None
    growth: float
    draws: int
    trials: list[Figures] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    recorded: dict[str, float] = field(default_factory=dict)
    recorded_nodes: int | None = None
    replayed: dict[str, dict[str, tuple[float, float]]] = field(default_factory=dict)
    kinds: list[dict[str, Any]] = field(default_factory=list)
    held: dict[str, float] = field(default_factory=dict)
    short: list[str] = field(default_factory=list)

    def trial(self, replay: str, *, present: bool = False) -> Figures | None:
        """That of the replay's answer, or of the present machine."""
        nodes = self.present_nodes if present else self.nodes[replay]
        counts = {kind["like"]: kind["present" if present else replay] for kind in self.kinds}
        own = (t for t in self.trials if (t["replay"], t["nodes"]) == (replay, nodes))
        return next((trial for trial in own if trial.get("counts", {}) == counts), None)


def loses_jobs(figures: Figures) -> bool:
    return bool(figures["rejected"] or figures["killed"])


def in_range(low: float | None, high: float | None) -> str:
    """
    >>> in_range(30, 45), in_range(30, 30)
    ('30 s to 45 s', '30 s')
    """
    return " to ".join(dict.fromkeys(format_value(value, "s") for value in (low, high)))


def where_in(replay: str) -> str:
    return "With feedback" if replay == "feedback" else "Under rigid replay"
