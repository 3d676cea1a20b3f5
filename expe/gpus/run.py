"""How placement strands GPUs: jobs that need none take the cores of the nodes that have them."""

import random
from pathlib import Path

import pandas as pd
from matplotlib.ticker import PercentFormatter

from noctule.analysis import load_results, plot_gantt
from noctule.campaign import Study
from noctule.metrics import Metric

NODES = Path(__file__).with_name("nodes.csv")
GPUS, PLAIN_CORES = 32, 256
GPU_LOAD, PLAIN_LOADS = 0.7, (0.3, 0.6, 0.9, 1.2)
CASES = {  # the placement, and the partition of the jobs that need no GPU
    "Lowest ids": ("lowest", "all"),
    "Spread": ("spread", "all"),
    "Best fit": ("best-fit", "all"),
    "Partitions": ("lowest", "plain"),
}
FIGURES = {
    "stranded_gpus": Metric("GPUs stranded", "share"),
    "gpu_wait": Metric("Mean wait of GPU jobs", "s"),
    "plain_wait": Metric("Mean wait of other jobs", "s"),
    "gpu_utilization": Metric("Utilization of GPUs", "share"),
    "core_utilization": Metric("Utilization of cores", "share"),
}


def draw_jobs(seed: int, hours: int, plain_load: float) -> pd.DataFrame:
    """Two Poisson streams. A seed gives the same GPU jobs at every load of the others."""
    rows = []
    streams = (
        ("gpu", (1, 1, 2, 4), GPU_LOAD * GPUS),
        ("plain", (2, 4, 8, 16), plain_load * PLAIN_CORES),
    )
    for name, sizes, offered in streams:
        draw, now = random.Random(f"{name} {seed}"), 0.0
        gap = sum(sizes) / len(sizes) * 3600 / offered
        while (now := now + draw.expovariate(1 / gap)) < hours * 3600:
            size, runtime = draw.choice(sizes), draw.randint(600, 6600)
            cpus, gpus = (4 * size, size) if name == "gpu" else (size, 0)
            memory = f"{cpus * draw.choice((2, 4, 8))}GB"
            rows.append((round(now), 1, cpus, memory, gpus, runtime, 2 * runtime, name))
    columns = ["submit", "nodes", "cpus", "memory", "gpus", "runtime", "walltime", "user"]
    return pd.DataFrame(sorted(rows), columns=columns)


def run_cases(study: Study, hours: int, seeds: int) -> pd.DataFrame:
    (folder := study.out / "workloads").mkdir(exist_ok=True)
    cases, facts = {}, {}
    for load in PLAIN_LOADS:
        for seed in range(seeds):
            jobs = draw_jobs(seed, hours, load)
            for name, (placement, partition) in CASES.items():
                path = folder / f"{hours}h-{load}-{seed}-{partition}.csv"
                partitions = jobs["user"].map({"gpu": "gpu", "plain": partition})
                jobs.assign(partition=partitions).to_csv(path, index_label="job_id")
                case = f"{name}, {load}, {seed}"
                cases[case] = {"workload": path, "placement": placement}
                facts[case] = {"rule": name, "plain_load": load, "draw": seed}
    window = 0.1 * hours * 3600, hours * 3600
    results = study.run({"platform": NODES, "window": window}, cases=cases, keep="runs")
    for _, row in results.iterrows():
        jobs = load_results(study.folder_of(row)).jobs
        waits = jobs[jobs["submission_time"] >= window[0]].groupby("user")["waiting_time"].mean()
        facts[row["case"]] |= waits.add_suffix("_wait").to_dict()
    return results.join(pd.DataFrame.from_dict(facts, orient="index"), on="case")


def main(study: Study) -> None:
    hours, seeds = (8, 1) if study.quick else (120, 3)
    results, page = run_cases(study, hours, seeds), study.page
    means = results.groupby(["plain_load", "rule"], sort=False)[list(FIGURES)].mean().reset_index()
    page.text(
        f"Eight nodes have 4 GPUs, and eight have none. GPU jobs ask for {GPU_LOAD:.0%} of the "
        "GPUs, and the load of the other jobs is a share of the plain nodes' cores. The policy "
        f"is EASY. Arrivals last {hours} h, and the figures are means over {seeds} of the draws."
    )
    page.heading("Stranded GPUs and waits")
    caption = "A GPU is stranded when its node has too few cores or too little memory left."
    with page.figure("stranded", caption, size=(10, 3.2), ncols=3) as axes:
        for ax, key in zip(axes, FIGURES, strict=False):
            in_minutes = FIGURES[key].unit == "s"
            for rule, own in means.groupby("rule", sort=False):
                ax.plot(own["plain_load"], own[key] / (60 if in_minutes else 1), "o-", label=rule)
            ax.set(title=FIGURES[key].label, xlabel="Load of other jobs", xticks=PLAIN_LOADS)
            ax.xaxis.set_major_formatter(PercentFormatter(1))
            if in_minutes:
                ax.yaxis.set_major_formatter("{x:g} min")
            else:
                ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
            ax.set_ylim(bottom=0)
        axes[2].set_yscale("symlog", linthresh=1)
        axes[2].set_ylim(0, 2 * axes[2].dataLim.y1 + 1)
        axes[2].yaxis.set_major_formatter("{x:g} min")
        axes[2].legend()
    columns = FIGURES | {"plain_load": Metric("Load of other jobs", "share")}
    page.table("stranded", means, columns=columns)

    page.heading("Within the nodes")
    caption = "The same jobs at a load of 60%. The nodes 0 to 7 have the GPUs."
    chosen = results.query("plain_load == 0.6 and draw == 0").set_index("rule")
    with page.figure("schedules", caption, size=(9, 6), nrows=2, sharex=True) as axes:
        for ax, rule in zip(axes, ("Lowest ids", "Best fit"), strict=True):
            plot_gantt(study.folder_of(chosen.loc[rule]), ax, window=(7200, 28800), color="user")
            ax.set_title(rule)
            ax.label_outer()


with Study(
    "How placement strands GPUs",
    "Jobs that need no GPU take the cores of the nodes that have them.",
) as study:
    main(study)
