"""The page of `noctule advise walltime`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from noctule.charts.page import Page
from noctule.charts.style import COLORS, legend, time_axis
from noctule.metrics.labels import Metric
from noctule.theory.reservations import Chain
from noctule.theory.reservations.advice import WalltimeAdvice
from noctule.theory.reservations.laws import kaplan_meier

_COLUMNS = {
    "slurm": Metric("--time"),
    "seconds": Metric("Request", "s"),
    "milestone": Metric("Work reached", "s"),
    "checkpoint": Metric("Ends with a checkpoint"),
    "finished": Metric("Jobs over by then", "share"),
    "mean": Metric("Mean", "s"),
    "deviation": Metric("Deviation", "s"),
    "peak_gb": Metric("Peak memory (GB)"),
}
_DRAWN_SHARE, _LOG_FROM = 0.999, 30


def advice_page(result: Mapping[str, Any], advice: WalltimeAdvice, chain: Chain | None) -> Page:
    """`result` is what the command prints as JSON."""
    page = Page("Walltime advice", f"Ask for {result['slurm'][0]} first.")
    for sentence in result["warnings"]:
        page.warning(sentence)
    page.facts(
        {
            "Past runs": result["runs"],
            **({"Of which killed at their limit": result["killed"]} if result["killed"] else {}),
            **{f"Rows left out, {reason}": count for reason, count in result["dropped"].items()},
            "Law": result["fit"],
            "Prices": ", ".join(f"{name} {price:g}" for name, price in result["prices"].items()),
            "Expected cost": advice.expected_cost,
            "Asking for the longest run": advice.longest_run_cost,
            "Saving": f"{advice.saving:z.1%}",
        }
    )
    page.heading("Requests")
    caption = "The law of run times. Each numbered line is the work that a request allows."
    with page.figure("law", caption) as ax:
        plot_requests(ax, advice)
    rows = {
        "slurm": result["slurm"],
        "seconds": result["requests"],
        "milestone": result["milestones"],
        "checkpoint": ["yes" if saves else "no" for saves in result["checkpoints"]],
        "finished": result["finished"],
    }
    caption = "Ask for each in turn, until the job ends."
    page.table("requests", pd.DataFrame(rows), caption, columns=_COLUMNS)
    if chain and len(chain.means) > 1:
        page.heading("Memory")
        caption = "The largest peak of the tasks that run at each time with a probability over 10%."
        with page.figure("memory", caption, size=(9, 2.8)) as ax:
            times = np.linspace(0, chain.mean + 3 * chain.deviation, 1000)
            ax.step(times, chain.likely_memory(times), where="post")
            ax.set(ylabel="Likely memory (GB)", ylim=(0, None))
            _mark_milestones(ax, advice, times[-1])
            time_axis(ax, "Work")
        page.table("tasks", pd.DataFrame(result["tasks"]), columns=_COLUMNS)
    return page


def plot_requests(ax: Axes, advice: WalltimeAdvice) -> None:
    """The share of runs that are over by each time, as seen and as fitted, and the milestones."""
    law, runs = advice.fit.law, advice.runs
    shares = 1 - law.tails()[1:]
    start, end = law.values[np.searchsorted(shares, [1 - _DRAWN_SHARE, _DRAWN_SHARE])]
    start, end = min(start, runs.min()), max(end, advice.longest, advice.sequence.milestones[0])
    seen, beyond = kaplan_meier(runs, advice.killed)
    over = (1 - seen.tails()) * (1 - beyond)
    past = [seen.values[0], *seen.values, advice.longest], [*over, over[-1]]
    ax.step(*past, where="post", color="0.72", linewidth=4, label="Past runs")
    steps = np.append(law.values[0], law.values), np.append(0, shares)
    ax.step(*steps, where="post", color=COLORS[0], label=f"Fitted law: {advice.fit.name}")
    ax.set(ylabel="Share of runs that are over", ylim=(0, 1.02))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    _mark_milestones(ax, advice, end)
    if end > _LOG_FROM * min(np.median(runs), advice.sequence.milestones[0]):
        ax.set(
            xscale="log",
            xlim=(min(runs.min(), advice.sequence.milestones[0]) / 1.2, end * 1.2),
            xlabel="Run time (seconds)",
        )
    else:
        margin = 0.04 * (end - start or end)
        ax.set_xlim(max(start - margin, 0), end + margin)
        time_axis(ax, "Run time")
    legend(ax)


def _mark_milestones(ax: Axes, advice: WalltimeAdvice, until: float) -> None:
    labels = {False: "Request", True: "Request, with a checkpoint"}
    steps = zip(advice.sequence.milestones, advice.sequence.checkpoints, strict=True)
    for number, (milestone, saves) in enumerate(steps, 1):
        if milestone <= until:
            color = COLORS[2 if saves else 1]
            label = labels.pop(saves, None)
            ax.axvline(milestone, color=color, linewidth=1, linestyle="--", label=label)
            above = ax.get_xaxis_transform()
            ax.text(
                milestone,
                1.01,
                str(number) * (number < 10),
                transform=above,
                ha="center",
                color=color,
            )
