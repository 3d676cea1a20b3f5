"""Young/Daly against NEXT, under laws of failures that are not Exponential."""

from itertools import product, tee

import numpy as np
import pandas as pd

from noctule.theory import resilience as theory
from noctule.theory.resilience import Costs, Exponential, Gamma, LogNormal, Weibull

HOUR, DAY, YEAR = 3600.0, 86400.0, 365 * 86400.0
MTBF = 10 * YEAR
# Benoit, Perotin, Robert and Vivien (2022): 48 h of work at 100 days, then over all their runs.
LAWS = {
    "LogNormal 2.51": (LogNormal(MTBF, 2.51), 1.89, 2.48),
    "Weibull 0.5": (Weibull(MTBF, 0.5), 1.15, 1.44),
    "Gamma 0.5": (Gamma(MTBF, 0.5), 1.04, 1.24),
    "Weibull 0.7": (Weibull(MTBF, 0.7), 1.04, 1.13),
    "Gamma 0.7": (Gamma(MTBF, 0.7), 1.00, 1.07),
    "Exponential": (Exponential(MTBF), 1.01, 1.01),
    "Weibull 1.5": (Weibull(MTBF, 1.5), 1.03, 1.04),
    "LogNormal 9.34": (LogNormal(MTBF, 9.34), 1.02, 1.03),
}


def next_against_young_daly(rule, traces, sizes, hours=(48,), days=(100,)):
    """A row for each trace, which both rules meet. Runs are cut when the nodes are 730 days old."""
    rows = []
    grid = product(LAWS, sizes, (60, 600), hours, days)
    for cell, (name, nodes, cost, work, age) in enumerate(grid):
        law, costs = LAWS[name][0], Costs(cost, cost, cost / 10)
        machine = {"law": law, "nodes": nodes, "platform_age": age * DAY, "until": 730 * DAY}
        for trace in range(traces):
            copies = tee(theory.draw_failures(law, nodes, np.random.default_rng([cell, trace])))
            periodic, planned = (
                theory.replay_job(work * HOUR, each, costs, failures, **machine)
                for each, failures in zip(("young-daly", rule), copies, strict=True)
            )
            rows.append((rule, name, nodes, cost, work, age, trace, periodic, planned))
    columns = ["rule", "law", "nodes", "checkpoint", "hours", "age_days", "trace"]
    frame = pd.DataFrame(rows, columns=[*columns, "young_daly_makespan", "next_makespan"])
    return frame.assign(ratio=frame["young_daly_makespan"] / frame["next_makespan"])


def geometric_mean(runs, by):
    return np.exp(np.log(runs["ratio"]).groupby([runs[key] for key in by], sort=False).mean())


def other_laws(page, quick, traces, full_traces):
    sizes = [1000, 5000] if quick else np.geomspace(1e3, 1e5, 9).round().astype(int).tolist()
    lengths, ages = ((10,), (30, 365)) if quick else ((1, 3, 10, 48), (0, 10, 30, 100, 365))
    full = next_against_young_daly("next", full_traces, sizes)
    cheap = next_against_young_daly("next-cheap", traces, sizes)
    wide = next_against_young_daly("next-cheap", 1, sizes, lengths, ages)
    table = pd.DataFrame(
        {
            "Published": {name: ratio for name, (_, ratio, _) in LAWS.items()},
            "NEXT": geometric_mean(full, ["law"]),
            "Cheap NEXT, same traces": geometric_mean(cheap[cheap["trace"] < full_traces], ["law"]),
            "Cheap NEXT": geometric_mean(cheap, ["law"]),
            "Published, all lengths and ages": {name: row[2] for name, row in LAWS.items()},
            "Cheap NEXT, all lengths and ages": geometric_mean(wide, ["law"]),
        }
    )
    page.heading("Young/Daly against NEXT")
    caption = "Makespan under Young/Daly over that under NEXT, for 48 h of work on nodes that are "
    caption += "100 days old. Left: over all sizes. Right: the cheap variant, by size."
    with page.figure("next", caption, size=(9, 3.6), ncols=2) as (left, right):
        for column, marker in (("Published", "ks"), ("NEXT", "C0o"), ("Cheap NEXT", "C1x")):
            left.plot(table[column], table.index, marker, label=column, ms=7, fillstyle="none")
        left.set(xlabel="Young/Daly over NEXT", ylim=(len(table) - 0.5, -0.5))
        left.legend(loc="lower right")
        for name, ratios in geometric_mean(cheap, ["law", "nodes"]).groupby("law", sort=False):
            right.plot(sizes, ratios.to_numpy(), marker="o", markersize=3, label=name)
        right.set(xscale="log", xlabel="Nodes", ylabel="Young/Daly over NEXT")
        right.legend(loc="upper left", fontsize=7.5)
    caption = (
        f"Geometric means. Traces for each size and cost: {full_traces} for NEXT, {traces} for the "
        "cheap variant, and 1 for each length and age in the last column."
    )
    page.table("next", table.round(3).rename_axis("law").reset_index(), caption)
    runs = pd.concat({"48 h": pd.concat([full, cheap]), "all": wide}, names=["grid"])
    page.table("results", runs.reset_index(level="grid"), "Every pair of runs.", folded=True)
