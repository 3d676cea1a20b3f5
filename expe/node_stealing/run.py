"""Should a failed job take a node from a small one? Node stealing against the machine's MTBF."""

import tomllib
from pathlib import Path

import pandas as pd
from matplotlib.ticker import PercentFormatter

from noctule import list_choices
from noctule.analysis import load_results, plot_node_time
from noctule.campaign import Study
from noctule.metrics import Metric

DAY = 86400.0
VARIANTS = {name: rule for name, rule in list_choices("stealing").items() if name != "none"}
LOOKS = {
    "useful_share": ("Work that was kept", "#0072b2"),
    "checkpoint_share": ("Checkpoints", "#009e73"),
    "recovery_share": ("Recoveries", "#e69f00"),
    "failure_loss_share": ("Lost to failures", "#d55e00"),
    "stealing_loss_share": ("Lost to stealing", "#cc79a7"),
    "idle_share": ("Idle", "#d9dce1"),
    "down_share": ("Down", "#1a1a1a"),
}
RECIPE = Path(__file__).resolve().parents[2] / "workloads" / "capability.toml"
MTBF_HOURS = {"20m": 1 / 3, "1h": 1, "3h": 3, "10h": 10}
CLASSES = {"small": "under 1%", "medium": "1% to 25%", "large": "25% or more"}
"""Of the machine's nodes. A one-node job is small on any machine."""
COLUMNS = {
    "baseline": Metric("Useful share, baseline", "share"),
    "gain": Metric("Gain in useful share", "share"),
    "gain_error": Metric("Its standard error", "share"),
    **{size: Metric(f"Change in response, {size} jobs", "share") for size in CLASSES},
    **{f"{size}_error": Metric("Its standard error", "share") for size in CLASSES},
}


def month(jobs):
    """A busy month of the recipe, in fewer and longer jobs: long queues are slow to plan."""
    recipe = tomllib.loads(RECIPE.read_text())
    recipe["runtime"]["scale"] = "6h"
    # A job on the whole machine has no victim, and waits for days when nodes are always down.
    recipe["size"] = {key: entries[:-1] for key, entries in recipe["size"].items()}
    return recipe | {"jobs": jobs, "load": 0.85}


def with_responses(study, runs, window):
    """Add the mean response of each class of sizes, for the jobs submitted in the window."""
    means = []
    for _, row in runs.iterrows():
        results = load_results(study.folder_of(row))
        jobs = results.jobs[results.jobs["submission_time"].between(*window, inclusive="left")]
        sizes = jobs["requested_number_of_resources"]
        share = sizes.where(sizes > 1, 0) / results.nodes
        classes = pd.cut(share, [0, 0.01, 0.25, 2], right=False, labels=list(CLASSES))
        means.append(jobs["turnaround_time"].groupby(classes, observed=False).mean().to_dict())
    return runs.join(pd.DataFrame(means, index=runs.index))


def against_baseline(runs, by):
    """Each run less the baseline that met the same jobs and failures, averaged over the seeds."""
    baseline = runs[runs["case"] == "baseline"]
    pairs = runs[runs["case"] != "baseline"].merge(
        baseline, on=["failures", "downtime", "seed"], suffixes=("", "_baseline")
    )
    pairs["baseline"] = pairs["useful_share_baseline"]
    pairs["gain"] = pairs["useful_share"] - pairs["baseline"]
    for size in CLASSES:
        pairs[size] = pairs[size] / pairs[f"{size}_baseline"] - 1
    figures = {"thefts": ("thefts", "mean"), "baseline": ("baseline", "mean")}
    for key in "gain", *CLASSES:
        figures |= {key: (key, "mean"), f"{key}_error": (key, "sem")}
    return pairs.groupby(by, sort=False).agg(**figures).reset_index()


def plot(left, right, table):
    hours = [MTBF_HOURS[name] for name in table["mtbf"]]
    left.errorbar(hours, table["gain"], table["gain_error"], color="0.2", marker="o", capsize=3)
    for size, about in CLASSES.items():
        label = f"{about} of the nodes"
        right.errorbar(hours, table[size], table[f"{size}_error"], fmt="o-", capsize=3, label=label)
    left.set_title("Gain in useful utilization (points)")
    right.set_title("Change in mean response, by job size")
    right.legend()
    for ax, symbol in (left, ""), (right, "%"):
        ax.axhline(0, color="0.5", linewidth=0.8)
        ax.set(xscale="log", xlabel="MTBF of the machine")
        ax.set_xticks(hours, table["mtbf"])
        ax.minorticks_off()
        ax.yaxis.set_major_formatter(PercentFormatter(1, symbol=symbol))


with Study(
    "Should a failed job take a node from a small one?",
    "Node stealing on conservative backfilling, against waiting for a node.",
    log="The log whose first 30 days are replayed. Default: a generated month on 49,152 nodes.",
    nodes="The size of the machine, if the log does not state it.",
    seeds="Failure traces for each MTBF. The variants get the first three. Default: 5.",
) as study:
    page, args, quick = study.page, study.args, study.quick
    seeds = list(range(study.count("seeds", 2 if quick else 5, least=2)))
    first, last = (1, 5) if quick else (10, 30)
    window = first * DAY, last * DAY
    common = {
        "workload": args.log or month(350 if quick else 1800),
        "nodes": args.nodes,
        "until": window[1],
        "policy": "conservative",
        "checkpoint": "young-daly",
        "checkpoint_cost": 300,
        "window": window,
    }
    main_cases = {"baseline": {}, "111": {"stealing": "111"}}

    def campaign(name, cases, mtbfs, downtime, seeds):
        laws = {mtbf: f"exponential:platform={mtbf}" for mtbf in mtbfs}
        grid = {"failures": laws, "downtime": [downtime], "seed": seeds}
        runs = study.run(common, name=name, cases=cases, grid=grid, keep="runs")
        return with_responses(study, runs, window)

    runs = campaign("mtbf", main_cases, ("1h", "10h") if quick else MTBF_HOURS, "1h", seeds)
    if runs["makespan"].min() < 0.95 * window[1]:
        page.warning(f"Some runs end before day {last}, so idle days lower their useful share.")
    page.facts(
        {
            "Workload": Path(args.log).name if args.log else "Generated, anew for each seed",
            "Nodes": runs["nodes"].iloc[0],
            "Seeds": len(seeds),
            "Checkpoints": "5 min, at each job's Young/Daly period",
            "Measured": f"Days {first} to {last}",
        }
    )
    page.heading("The main variant against the MTBF")
    page.text(
        "Du, Marchal, Pallez and Robert (2022) report, on two months of Mira, that utilization "
        "rises, that large jobs respond much sooner and that small ones wait a little longer."
    )
    table = against_baseline(runs, ["failures"]).rename(columns={"failures": "mtbf"})
    caption = "Variant 111 against the baseline, with a downtime of 1 h. Bars are standard errors."
    with page.figure("stealing", caption, ncols=2) as axes:
        plot(*axes, table)
    tables = [table.assign(downtime="1h")]
    if not quick:
        brief = against_baseline(campaign("brief", main_cases, ["1h"], "10m", seeds), ["failures"])
        tables.append(brief.rename(columns={"failures": "mtbf"}).assign(downtime="10m"))
    table = pd.concat(tables).set_index(["mtbf", "downtime"]).reset_index()
    caption = "Sizes: " + "; ".join(f"{size}, {about}" for size, about in CLASSES.items())
    page.table("mtbf", table, f"{caption} of the nodes.", columns=COLUMNS, transpose=True)
    shares = runs.groupby(["failures", "case"], sort=False)[list(LOOKS)].mean()
    shares = shares.sort_index(level="failures", key=lambda names: names.map(MTBF_HOURS))
    with page.figure("node-time", "Where node time goes.", size=(9, 3)) as ax:
        bars = {f"MTBF {m}, {case}": row for (m, case), row in shares.iterrows()}
        plot_node_time(ax, bars, LOOKS)

    page.heading("The variants")
    others = ["211"] if quick else [name for name in VARIANTS if name != "111"]
    some = seeds[:3]
    more = campaign("variants", {name: {"stealing": name} for name in others}, ["1h"], "1h", some)
    known = runs[(runs["failures"] == "1h") & runs["seed"].isin(some)]
    table = against_baseline(pd.concat([known, more]), ["case"]).drop(columns="baseline")
    table = table.rename(columns={"case": "variant"})
    caption = f"Each against the baseline, with an MTBF and a downtime of 1 h. {len(some)} seeds."
    page.table(
        "variants", table.assign(rule=table["variant"].map(VARIANTS)), caption, columns=COLUMNS
    )
