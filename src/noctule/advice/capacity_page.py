"""The page of `noctule advise capacity`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from noctule.charts.page import Page
from noctule.charts.style import legend, time_axis
from noctule.metrics.labels import METRICS


def capacity_page(
    question: str,
    bounds: Mapping[str, float],
    answers: Mapping[str, int | None],
    trials: Sequence[Mapping[str, Any]],
    warnings: Sequence[str],
) -> Page:
    """Each bounded figure, and the lateness, against the sizes that were tried."""
    page = Page("Capacity", question)
    for warning in warnings:
        page.warning(warning)
    page.facts({f"Smallest machine, {replay}": nodes for replay, nodes in answers.items()})
    frame = pd.DataFrame(trials)
    chosen = frame[frame["nodes"] == frame["replay"].map(answers)]
    shown = ["replay", "nodes", *bounds, "rejected", "killed", "starved"]
    page.table("answers", chosen[shown], "A size that rejects or kills a job misses the target.")
    keys = list(dict.fromkeys([*bounds, *["mean_lateness"] * ("feedback" in answers)]))
    caption = "Each point is a size that was tried. Rings mark the answers."
    size = (9, 1 + 2.2 * len(keys))
    with page.figure("capacity", caption, size=size, nrows=len(keys), sharex=True) as drawn:
        axes = np.atleast_1d(drawn)
        for ax, key in zip(axes, keys, strict=True):
            for at, (replay, nodes) in enumerate(answers.items()):
                rows = frame[frame["replay"] == replay]
                ax.plot(rows["nodes"], rows[key], ".-", color=f"C{at}", label=replay.capitalize())
                best = rows[rows["nodes"] == nodes]
                ax.plot(best["nodes"], best[key], "o", color=f"C{at}", markersize=11, mfc="none")
            if key in bounds:
                ax.axhline(bounds[key], color="0.4", linestyle="--", label="Target")
            ax.set_ylabel(METRICS[key].label)
            if METRICS[key].unit == "s":
                time_axis(ax, METRICS[key].label, axis="y")
        axes[-1].set_xlabel("Nodes")
        legend(axes[0])
    page.table("trials", frame, "Every size that was tried", folded=True)
    return page
