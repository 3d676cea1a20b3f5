"""When is Young/Daly the wrong period? Other laws, chains of tasks, workflows and cascades."""

from itertools import islice, product, tee
from math import log
from pathlib import Path

import numpy as np
import pandas as pd

from noctule.analysis.plots.failures import plot_lags
from noctule.campaign import Study
from noctule.formats.failure_logs import read_failure_log
from noctule.formats.workflows import read_chain, read_workflow
from noctule.generators.workflows import SHAPES
from noctule.metrics.labels import Metric
from noctule.model.errors import InputError
from noctule.model.units import DAY, HOUR, YEAR
from noctule.theory import resilience as theory
from noctule.theory.resilience import Costs, Exponential, Gamma, LogNormal, Weibull
from noctule.theory.resilience.chains import STRATEGIES
from noctule.theory.resilience.traces import with_cascades
from noctule.theory.resilience.workflows import WORKFLOW_STRATEGIES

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
CHAIN = Path(__file__).resolve().parents[2] / "workloads" / "neuroscience-chain.csv"
# Du, Marchal, Pallez and Robert (2022): by the chance that an iteration fails.
PUBLISHED_SLOWDOWNS = {
    1e-3: (1.0715, 1.0069, 1.0084, 1.0009),
    1e-2: (1.0673, 1.0062, 1.0151, 1.0008),
    1e-1: (1.0532, 1.0295, 1.0389, 1.0237),
    10**-0.5: (1.0348, 1.1241, 1.0410, 1.1153),
    10**-0.1: (1.0000, 1.8274, 1.0359, 1.7989),
}
# Aupy, Robert and Vivien (2017): the failures that they kept of each LANL system, and the verdict.
PUBLISHED_CASCADES = {
    "2": (5351, "yes"),
    "20": (2389, "maybe"),
    "16": (2262, "inconclusive"),
    "18": (3900, "inconclusive"),
    "19": (3222, "inconclusive"),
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


def iterations(page):
    chain, rows = theory.Chain(*read_chain(CHAIN)), []
    for risk, published in PUBLISHED_SLOWDOWNS.items():
        mtbf = -sum(chain.lengths) / log(1 - risk)
        best = theory.optimal_pattern(chain, mtbf, downtime=5)
        tasks = ", ".join(str(place % len(chain) + 1) for place in best.checkpointed)
        row = {"failure_chance": f"{risk:.3g}", "optimum": best.slowdown, "tasks": tasks}
        row["iterations"] = best.iterations
        for name, theirs in zip(STRATEGIES, published, strict=True):
            ours = theory.simple_pattern(name, chain, mtbf, downtime=5).slowdown / best.slowdown
            row |= {name: ours, f"{name}, published": theirs}
        rows.append(row)
    page.heading("An iterative application")
    caption = (
        "The optimal slowdown and its checkpoints, by the chance that an iteration fails. For each "
        "simple strategy, its slowdown over the optimal one: ours is exact, the published a mean."
    )
    page.table("iterative", pd.DataFrame(rows), caption, transpose=True)


def workflows(page, quick, file):
    width, runs = (500, 5) if quick else (12_500, 50)
    graphs = {name: shape(width, 4, DAY) for name, shape in SHAPES.items()}
    if file:
        graphs[Path(file).name] = theory.Workflow(*read_workflow(file))
    rows = []
    for (name, graph), strategy in product(graphs.items(), WORKFLOW_STRATEGIES):
        found = theory.simulate_workflow(graph, strategy, 16_384, MTBF, Costs(60, 60), draws=runs)
        ratios = found.makespans / found.failure_free_makespan
        figures = int(found.chunks.sum()), ratios.mean(), ratios.std(ddof=1) / runs**0.5
        rows.append((name, strategy, *figures))
    columns = ["workflow", "strategy", "checkpoints", "over_failure_free", "standard_error"]
    page.heading("Workflows")
    caption = (
        f"Makespan over the failure-free one, on 16,384 processors, over {runs} draws. Each shape "
        f"has four stages of {width:,} tasks, which last 12 to 36 h."
    )
    page.table("workflows", pd.DataFrame(rows, columns=columns), caption)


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
        found = len(gaps) + 1, test.ratio, test.p_value, "yes" if test.cascades else "no evidence"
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


def count(text, flag, default):
    if text is not None and not (text.isdecimal() and int(text)):
        raise InputError(f"{flag} {text}: give a whole number above 0.")
    return int(text or default)


with Study(
    "When is Young/Daly the wrong period?",
    "Checkpoints under other failure laws, in chains of tasks, in workflows and in cascades.",
    lanl="The LANL failure data of 1996-2005, to test for cascades.",
    workflow="A WfCommons file, to add to the generated workflows.",
    traces="Failure traces for each case of the cheap NEXT. Default: 50.",
    full_traces="The same for the full recurrence, which is far slower. Default: 3.",
) as study:
    args, quick = study.args, study.quick
    traces = count(args.traces, "--traces", 3 if quick else 50)
    full_traces = count(args.full_traces, "--full-traces", 1 if quick else 3)
    iterations(study.page)
    workflows(study.page, quick, args.workflow)
    cascades(study.page, args.lanl)
    other_laws(study.page, quick, max(traces, full_traces), full_traces)
