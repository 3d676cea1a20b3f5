"""The online strategies: on synthetic and APEX workloads, under wrong periods, and in a queue."""

from dataclasses import replace
from math import ceil
from random import Random

import pandas as pd

from noctule import read_workload, steady_windows
from noctule.analysis import legend, plot_bandwidth
from noctule.campaign import means, plot_means

GOALS = {"io_min_yield": "MinYield", "io_efficiency": "Efficiency"}
STRATEGIES = {
    "fair-share": {"io": "fair-share"},
    "fcfs": {"io": "fcfs"},
    "set-10, learned": {"io": "set-10", "io_periods": "learned"},
    "greedy-com": {"io": "greedy-com"},
    "greedy-yield": {"io": "greedy-yield"},
    "periodic-greedy-yield": {"io": "periodic-greedy-yield"},
    "look-ahead-greedy-yield": {"io": "look-ahead-greedy-yield"},
}
SLOWEST = {"best-next-event": {"io": "best-next-event"}}
PUBLISHED = {
    "fair-share": {0.8: (0.932, 0.968), 1.1: (0.797, 0.895)},
    "fcfs": {0.8: (0.577, 0.880), 1.1: (0.331, 0.790)},
    "set-10, learned": {0.8: (0.935, 0.976), 1.1: (0.612, 0.898)},
    "greedy-com": {0.8: (0.934, 0.988), 1.1: (0.407, 0.940)},
    "greedy-yield": {0.8: (0.964, 0.966), 1.1: (0.879, 0.881)},
    "periodic-greedy-yield": {0.8: (0.964, 0.966), 1.1: (0.879, 0.881)},
    "look-ahead-greedy-yield": {0.8: (0.965, 0.969), 1.1: (0.863, 0.886)},
    "best-next-event": {0.8: (0.962, 0.967), 1.1: (0.859, 0.885)},
}
"""MinYield and efficiency by pressure, from Benoit, Herault, Perotin, Robert and Vivien (2023)."""
UNSTEADY = {("fcfs", 0.8), ("fcfs", 1.1), ("set-10, learned", 1.1), ("greedy-com", 1.1)}
"""Where one starved job sets MinYield, which then varies much from one instance to the next."""
STEADY = {"io_window": "steady", "io_trace": 0}
PRESSURE = "workload.pressure"


def three_classes(study):
    return {"kind": "three-classes", "horizon": 2e4 if study.quick else 2e6}


def synthetic(study, seeds):
    page, few = study.page, ceil(seeds / 5)
    common = {"workload": three_classes(study), "pfs_bandwidth": "1GB/s", **STEADY}
    parts = {
        "table": (STRATEGIES, [0.8, 1.1], seeds),
        "best-next-event": (SLOWEST, [0.8, 1.1], few),
        "pressures": (STRATEGIES, [0.5] if study.quick else [0.2, 0.5, 0.9, 1.0], few),
    }
    results = pd.concat(
        study.run(common, name=name, cases=cases, grid={PRESSURE: loads, "seed": range(1, n + 1)})
        for name, (cases, loads, n) in parts.items()
    ).rename(columns={"case": "strategy", PRESSURE: "pressure"})

    page.heading("Sixty applications in three classes")
    caption = f"Means over the first {few} instances, which are the same for every strategy."
    with page.figure("pressure", caption, size=(9, 3.6), ncols=2) as axes:
        shown = results[results["seed"] <= few]
        curves(axes, shown.groupby(["strategy", "pressure"], sort=False)[[*GOALS]].mean())

    table = means(results[results["pressure"].isin([0.8, 1.1])], [*GOALS], ["strategy", "pressure"])
    rows = []
    for strategy, pressure, metric, count, mean, _, high in table.itertuples(index=False):
        published = PUBLISHED[strategy][pressure][[*GOALS].index(metric)]
        allowed = 0.1 if metric == "io_min_yield" and (strategy, pressure) in UNSTEADY else 0.015
        rows.append(
            {
                "strategy": strategy,
                "pressure": pressure,
                "figure": GOALS[metric],
                "instances": count,
                "published": published,
                "ours": mean,
                "95% interval, either way": high - mean,
                "tolerance": allowed,
                "within it": "yes" if abs(mean - published) <= allowed else "no",
            }
        )
    caption = "Each published value is a mean over about ten instances, which are not ours."
    page.table("synthetic", pd.DataFrame(rows), caption)


def curves(axes, table):
    """Each goal against the pressure, from a table indexed by strategy and then by point."""
    for ax, (metric, label) in zip(axes, GOALS.items(), strict=True):
        for at, strategy in enumerate(STRATEGIES | SLOWEST):
            if strategy in table.index:
                own = table.loc[strategy].reset_index().sort_values("pressure")
                ax.plot(own["pressure"], own[metric], marker="o", color=f"C{at}", label=strategy)
        ax.set(xlabel="I/O pressure", ylabel=label)
    legend(axes[-1])


def apex(study):
    page, count = study.page, 1 if study.quick else 20
    page.heading("APEX workloads")
    page.text(
        f"Means over the {count} longest stretches in which no job starts or ends. The machine is "
        "Celio, then one with more nodes and more memory on each, in front of the same file system."
    )
    machines = [(1, 1), (2, 2)] if study.quick else [(1, 1), (2, 1), (2, 2), (3, 2), (3, 3)]
    windows, places = {}, {}
    for site in "nersc", "trilab":
        for nodes, memory in machines:
            recipe = {"kind": "apex", "site": site, "nodes": 8894 * nodes, "memory": 2**35 * memory}
            whole = read_workload(recipe | {"duration": "15d" if study.quick else "90d"}, seed=1)
            for rank, window in enumerate(steady_windows(whole, count), 1):
                machine = f"{nodes} x nodes, {memory} x memory"
                windows[label := f"{site}, {machine}, window {rank}"] = window
                places[label] = site, machine
    common = {"pfs_bandwidth": "200GiB/s", "node_bandwidth": "1.2GiB/s", **STEADY}
    names = ["fair-share", "greedy-com", "look-ahead-greedy-yield"]
    names += [] if study.quick else ["fcfs", "set-10, learned", "greedy-yield"]
    cases = {name: STRATEGIES[name] for name in names}
    results = study.run(common, name="apex", cases=cases, grid={"workload": windows})
    results = results.rename(columns={"case": "strategy", "io_measured_pressure": "pressure"})
    results[["site", "machine"]] = [places[label] for label in results["workload"]]
    table = results.groupby(["site", "strategy", "machine"])[["pressure", *GOALS]].mean()
    caption = (
        "The pressure is the one measured in the windows. Set-10 hides FCFS: jobs that all write "
        "hourly fall into one set."
    )
    with page.figure("apex", caption, size=(9, 5.6), nrows=2, ncols=2) as axes:
        for row, site, title in zip(axes, ("nersc", "trilab"), ("NERSC", "TriLab"), strict=True):
            curves(row, table.loc[site])
            row[0].set_title(title)
    page.table("apex", table.reset_index(), "The same means.", folded=True)


def misled(workload, error, seed):
    """Each job declares its period times `error` to a power drawn in [-1, 1]."""
    draw = Random(seed).uniform
    jobs = [
        replace(
            job, extra={**job.extra, "io_period": job.extra["io_period"] * error ** draw(-1, 1)}
        )
        for job in workload.jobs
    ]
    return replace(workload, jobs=jobs)


def wrong_periods(study, seeds):
    errors = [1, 100] if study.quick else [1, 3, 10, 100]
    others = {
        "learned": {"io_periods": "learned"},
        "detected": {"io_periods": "detected"},
        "fair-share": {"io": "fair-share"},
    }
    cases, about = {}, []
    for seed in range(1, ceil(seeds / 4) + 1):
        true = read_workload(three_classes(study), seed=seed)
        wrong = {error: {"workload": misled(true, error, seed)} for error in errors}
        for periods, settings in (wrong | others).items():
            cases[f"{periods}, seed {seed}"] = {"workload": true, "seed": seed, **settings}
            about.append(f"x {periods}" if periods in errors[1:] else periods)
    common = {"io": "set-10", "pfs_bandwidth": "1GB/s", **STEADY}
    results = study.run(common, name="periods", cases=cases)
    results["periods"] = ["true" if periods == 1 else periods for periods in about]

    page = study.page
    page.heading("Set-10 under wrong periods")
    caption = (
        "At a pressure of 0.8. Under x 10, each period is off by a random factor of up to 10, "
        "either way. Fair-share, which needs no period, is there to compare with."
    )
    with page.figure("periods", caption, size=(9, 3), ncols=2) as axes:
        for ax, metric in zip(axes, GOALS, strict=True):
            plot_means(results, "periods", metric, ax)
    table = results.groupby("periods", sort=False)[[*GOALS]].mean().reset_index()
    page.table("periods", table, "The same means.", folded=True)


def batch(study):
    page, args = study.page, study.args
    recipe = {"kind": "lublin", "nodes": 64, "load": 0.7, "jobs": 150 if study.quick else 3000}
    writes = {"io_pressure": 0.35, "pfs_bandwidth": "8GB/s", "node_bandwidth": "1GB/s"}
    names = "fair-share", "fcfs", "greedy-com", "look-ahead-greedy-yield"
    results = study.run(
        {"workload": args.log or recipe, "nodes": args.nodes, "io_limit_factor": 2},
        name="batch",
        cases={name: {"io": name, **writes} for name in names}
        | {"no contention": {"io_limit_factor": None}},
        grid={"policy": ["easy"] if study.quick else ["easy", "fcfs"]},
        keep="runs",
    )
    page.heading("Batch scheduling and I/O together")
    page.text(
        "A part of each job's run time becomes hourly writes, for a mean pressure of 0.35. "
        "Limits are doubled, since contention lengthens jobs."
    )
    figures = ["mean_wait", "mean_response", "io_overhead", "io_min_yield", "io_efficiency"]
    table = results[["policy", "case", *figures, "timed_out"]].sort_values("policy", kind="stable")
    page.table("batch", table.rename(columns={"case": "strategy"}))
    first = results.iloc[0]
    with page.figure("batch", "The start of the run under EASY and fair-share.") as ax:
        plot_bandwidth(study.folder_of(first), ax)
