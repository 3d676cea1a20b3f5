"""The page of `noctule advise capacity`."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from noctule.advice.capacity_result import Capacity
from noctule.advice.capacity_words import answer_rows, findings
from noctule.charts.page import Page
from noctule.charts.style import legend, time_axis
from noctule.metrics.labels import METRICS


def capacity_page(question: str, bounds: Mapping[str, float], advice: Capacity) -> Page:
    """Each bounded figure, and the lateness, against the sizes that were tried."""
    page, answers = Page("Capacity", " ".join([question, *findings(advice)])), advice.nodes
    for warning in advice.warnings:
        page.warning(warning)
    page.facts({f"Smallest machine, {replay}": nodes for replay, nodes in answers.items()})
    header, *shown = answer_rows(advice, list(bounds))
    note = "A size that rejects or kills a job misses the target."
    page.table("machines", pd.DataFrame(shown, columns=header), note)
    frame = pd.DataFrame(
        {k: v for k, v in trial.items() if k not in ("best", "counts")}
        | {f"nodes like {like}": count for like, count in trial.get("counts", {}).items()}
        for trial in advice.trials
    )
    style = "." if len(advice.kinds) > 1 else ".-"  # several mixes may have the same size
    keys = list(dict.fromkeys([*bounds, *["mean_lateness"] * ("feedback" in answers)]))
    caption = "Each point is a size that was tried. Rings mark the answers."
    caption += " Bars reach down to the best draw." * (advice.draws > 1)
    size = (9, 1 + 2.2 * len(keys))
    with page.figure("capacity", caption, size=size, nrows=len(keys), sharex=True) as drawn:
        axes = np.atleast_1d(drawn)
        for ax, key in zip(axes, keys, strict=True):
            for at, replay in enumerate(answers):
                rows = frame[frame["replay"] == replay]
                ax.plot(rows["nodes"], rows[key], style, color=f"C{at}", label=replay.capitalize())
                if advice.draws > 1:
                    lows = [t["best"][key] for t in advice.trials if t["replay"] == replay]
                    ax.vlines(rows["nodes"], np.array(lows, float), rows[key], color=f"C{at}")
                if best := advice.trial(replay):
                    ax.plot(best["nodes"], best[key], "o", color=f"C{at}", ms=11, mfc="none")
            if key in advice.recorded:
                ax.plot(advice.recorded_nodes, advice.recorded[key], "kx", label="The log")
            if key in bounds:
                ax.axhline(bounds[key], color="0.4", linestyle="--", label="Target")
            ax.set_ylabel(METRICS[key].label)
            if METRICS[key].unit == "s":
                time_axis(ax, METRICS[key].label, axis="y")
        axes[-1].set_xlabel("Nodes")
        axes[-1].locator_params(axis="x", integer=True)
        legend(axes[0])
    chosen = frame[[trial is advice.trial(trial["replay"]) for trial in advice.trials]]
    columns = ["replay", "nodes", *bounds, "rejected", "killed", "starved"]
    page.table("answers", chosen[columns], "The answers as numbers", folded=True)
    page.table("trials", frame, "Every size that was tried", folded=True)
    return page
