"""The test for cascades, on synthetic failures and on those of LANL."""

from itertools import islice

import numpy as np
import pandas as pd

from noctule import read_failure_log
from noctule.analysis import plot_lags
from noctule.metrics import Metric
from noctule.theory import resilience as theory
from noctule.theory.resilience import Costs, Exponential, with_cascades

DAY = 86400.0
# Aupy, Robert and Vivien (2017): the failures that they kept of each LANL system, and the verdict.
PUBLISHED_CASCADES = {
    "2": (5351, "yes"),
    "20": (2389, "maybe"),
    "16": (2262, "inconclusive"),
    "18": (3900, "inconclusive"),
    "19": (3222, "inconclusive"),
}


def synthetic_times(chance):
    """3,000 failures a day apart. Some set off a cascade, with gaps a hundred times shorter."""
    rng = np.random.default_rng(0)
    failures = islice(theory.draw_failures(Exponential(DAY), 1, rng), 3000)
    return [time for time, _ in with_cascades(failures, 1, chance, DAY / 100, rng)]


def bi_periodic_gain(times, gaps):
    """Of a job on the whole machine, with 5-minute checkpoints, whose work is half the log."""
    machine = {"law": Exponential(gaps.mean()), "nodes": 1, "regimes": theory.regimes(gaps)}
    one, two = (
        theory.replay_job(gaps.sum() / 2, rule, Costs(300, 300), [(t, 0) for t in times], **machine)
        for rule in ("young-daly", "bi-periodic")
    )
    return 1 - two / one


def cascades(page, lanl):
    logs = {f"Synthetic, {f:.0%} cascade": (synthetic_times(f), None, "") for f in (0, 0.01, 0.05)}
    for system, published in PUBLISHED_CASCADES.items() if lanl else ():
        failures = read_failure_log(lanl, system=system).failures
        logs[f"LANL {system}"] = [time for time, _, _ in failures], *published
    rows, tests = [], {}
    for name, (times, count, verdict) in logs.items():
        gaps = theory.failure_gaps(times)
        test = tests[name] = theory.cascade_test(gaps)
        found = len(gaps) + 1, test.ratio, test.p_value, test.verdict
        rows.append((name, *found, count, verdict, bi_periodic_gain(times, gaps)))
    columns = ["log", "instants", "ratio", "p_value", "cascades", "published_failures"]
    table = pd.DataFrame(rows, columns=[*columns, "published_verdict", "gain"], dtype=object)
    page.heading("Cascades")
    caption = "The ratio is how often a short gap follows another, over what chance would give."
    gain = {"gain": Metric("Gain of bi-periodic checkpoints", "share")}
    page.table("cascades", table, caption, columns=gain)
    shown = ["LANL 2", "LANL 18"] if lanl else list(logs)[:2]
    with page.figure("lags", "Cascades show at the lower left.", ncols=2) as axes:
        for ax, name in zip(axes, shown, strict=True):
            plot_lags(ax, tests[name])
            ax.set_title(name)
