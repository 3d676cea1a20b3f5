"""How well applications share a file system.

Yield, efficiency and utilization follow Benoit, Herault, Perotin, Robert and Vivien (2023);
dilation and system efficiency, Aupy, Gainaru and Le Fevre (2017). Both papers look at applications
that all run together. So that the figures also serve a batch run, an application weighs its nodes
times the seconds that it ran, which changes nothing in a steady window.
"""

from collections.abc import Sequence
from typing import NamedTuple


class Usage(NamedTuple):
    """What one application did in the `elapsed` seconds that it ran inside the window.

    `progress` is the time that this would have taken alone, and `work` the part of it that is not
    I/O. `last_yield` is its progress over its age, when it or the window ended.
    """

    size: int
    elapsed: float
    progress: float
    work: float
    last_yield: float


def sharing_figures(usages: Sequence[Usage], nodes: int) -> dict[str, float]:
    """The figures of a run or a window on a machine of `nodes`; none if nothing ran."""
    usages = [usage for usage in usages if usage.elapsed > 0]
    if not usages:
        return {}
    held = sum(u.size * u.elapsed for u in usages)
    lowest = min(u.last_yield for u in usages)
    figures = {
        "io_min_yield": lowest,
        "io_mean_yield": sum(u.last_yield for u in usages) / len(usages),
        "io_efficiency": sum(u.size * u.progress for u in usages) / held,
        "io_utilization": sum(u.size * u.work for u in usages) / held,
        # Applications that cannot all run at once are averaged, so that this stays a share.
        "io_system_efficiency": sum(u.size * u.work / u.elapsed for u in usages)
        / max(nodes, sum(u.size for u in usages)),
    }
    if lowest > 0:  # an application that never progressed has no finite stretch
        figures["io_dilation"] = 1 / lowest
    return figures


def pressure(volume: float, bandwidth: float, seconds: float) -> float:
    """What applications would move alone in some time, over what the file system can move."""
    return volume / (bandwidth * seconds) if seconds > 0 else 0.0
