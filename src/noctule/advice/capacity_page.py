"""The page of `noctule advise capacity`."""

from collections.abc import Mapping, Sequence

import pandas as pd
from matplotlib.axes import Axes

from noctule.advice.capacity_result import Capacity
from noctule.advice.capacity_search import Figures
from noctule.advice.capacity_words import answer_rows, findings
from noctule.charts.page import Page
from noctule.charts.style import as_label, legend, time_axis
from noctule.metrics.labels import METRICS
from noctule.model.units import counted

_LOOKS = {"rigid": ("C0", "s", 7.5), "feedback": ("C1", "o", 4.0)}
"""Colour, marker and its size: where the replays agree, one lies within the other."""


def capacity_page(question: str, bounds: Mapping[str, float], advice: Capacity) -> Page:
    """The answer, then each bounded figure and the lateness on the machines that were tried."""
    page = Page(_title(advice), question)
    for warning in advice.warnings:
        page.warning(warning)
    for finding in findings(advice):
        page.text(finding)
    header, *shown = answer_rows(advice, list(bounds))
    note = "A size that rejects or kills a job misses the target."
    page.table("machines", pd.DataFrame(shown, columns=header), note)
    _add_figure(page, bounds, advice)
    frame = pd.DataFrame(
        {k: v for k, v in trial.items() if k not in ("best", "counts")}
        | {f"nodes like {like}": count for like, count in trial.get("counts", {}).items()}
        for trial in advice.trials
    )
    chosen = frame[[trial is advice.trial(trial["replay"]) for trial in advice.trials]]
    columns = ["replay", "nodes", *bounds, "rejected", "killed", "starved"]
    page.table("answers", chosen[columns], "The answers as numbers", folded=True)
    page.table("trials", frame, "Every size that was tried", folded=True)
    return page


def _title(advice: Capacity) -> str:
    sizes = {
        replay: counted(nodes, "node") if nodes else "no size is enough"
        for replay, nodes in advice.nodes.items()
    }
    if len(distinct := set(sizes.values())) == 1:
        return f"Capacity: {distinct.pop()}"
    return f"Capacity: {sizes['rigid']} under rigid replay, {sizes['feedback']} with feedback"


def _add_figure(page: Page, bounds: Mapping[str, float], advice: Capacity) -> None:
    late = any(trial.get("mean_lateness") for trial in advice.trials)
    keys = list(dict.fromkeys([*bounds, *["mean_lateness"] * late]))
    caption = "Each point is a machine that was tried. Rings mark the answers."
    caption += " Bars reach down to the best draw." * (advice.draws > 1)
    if "feedback" in advice.nodes and not late:
        caption += " The mean lateness is 0 on every machine."
    # Several mixes may have one size, and the larger of two may lack the nodes that count.
    mixes = sorted(set(map(_mix, advice.trials))) if len(advice.kinds) > 1 else []
    mixes.sort(key=sum)
    size = (9, 1 + 2.2 * len(keys) + 0.15 * len(advice.kinds))
    with page.figure(
        "capacity", caption, size=size, nrows=len(keys), sharex=True, squeeze=False
    ) as axes:
        for ax, key in zip(axes[:, 0], keys, strict=True):
            _plot_trials(ax, key, advice, mixes)
            if key in bounds:
                ax.axhline(bounds[key], color="0.4", linestyle="--", label="Target")
            ax.set_ylabel(METRICS[key].label)
            if METRICS[key].unit == "s":
                time_axis(ax, METRICS[key].label, axis="y")
        if mixes:
            _name_mixes(axes[-1, 0], [kind["like"] for kind in advice.kinds], mixes)
        else:
            axes[-1, 0].set_xlabel("Nodes")
            axes[-1, 0].locator_params(axis="x", integer=True)
        legend(axes[0, 0])


def _mix(trial: Figures) -> tuple[int, ...]:
    return tuple(trial["counts"].values())


def _plot_trials(ax: Axes, key: str, advice: Capacity, mixes: Sequence[tuple[int, ...]]) -> None:
    def place(trial: Figures) -> int:
        return mixes.index(_mix(trial)) if mixes else int(trial["nodes"])

    for replay in advice.nodes:
        color, marker, size = _LOOKS[replay]
        own = [t for t in advice.trials if t["replay"] == replay and t[key] is not None]
        places, worst = list(map(place, own)), [trial[key] for trial in own]
        style = marker if mixes else f"{marker}-"
        ax.plot(places, worst, style, color=color, ms=size, label=replay.capitalize())
        if advice.draws > 1:
            ax.vlines(places, [t["best"][key] for t in own], worst, color=color, lw=size / 3)
        if best := advice.trial(replay):
            ax.plot(place(best), best[key], "o", color=color, ms=10 + 1.2 * size, mfc="none")
    logged = advice.recorded_nodes
    if mixes:  # a log of another machine is none of these mixes
        present = tuple(kind["present"] for kind in advice.kinds)
        same = logged == advice.present_nodes and present in mixes
        logged = mixes.index(present) if same else None
    if key in advice.recorded and logged is not None:
        ax.plot(logged, advice.recorded[key], "kx", ms=9, label="The log")


def _name_mixes(ax: Axes, kinds: Sequence[str], mixes: Sequence[tuple[int, ...]]) -> None:
    """A table under the axis: a column for each mix, and a row for each kind of node."""
    columns = ["\n".join(f"{count:,}" for count in mix) for mix in mixes]
    widest = len(f"{max(map(max, mixes)):,}")
    points = min(9, 700 / len(mixes) / (widest + 0.5))
    ax.set_xticks(range(len(mixes)), columns, fontsize=points)
    ax.set(xlim=(-0.5, len(mixes) - 0.5), xlabel="Nodes of each kind, from the smallest machine")
    ax.annotate(
        "\n".join(f"like {as_label(kind, 16)}" for kind in kinds),
        (0, 0),
        (0, -7),
        xycoords="axes fraction",
        textcoords="offset points",
        ha="right",
        va="top",
        fontsize=points,
    )
