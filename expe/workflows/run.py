"""One large allocation, or task-by-task submission, on a busy machine."""

from dataclasses import replace
from statistics import fmean

import pandas as pd

from noctule import Busy, JobSpec, Ties, Workload, fork_join, layered, read_workload, simulate
from noctule.campaign import Study
from noctule.metrics import Metric

NODES, LOAD, HOUR = 128, 0.7, 3600
MARGIN = 1.5
"""Every limit is this many times the true length."""
APART = 48 * HOUR
SHAPES = {
    "Fork-join": lambda seed: fork_join(64, 2, HOUR / 2, seed=seed),
    "Layered": lambda seed: layered(16, 8, HOUR / 2, seed=seed),
}
ALLOCATIONS = 8, 16, 32, 64
FIGURES = {
    "makespan": Metric("Mean makespan", "s"),
    "low": Metric("Least over the draws", "s"),
    "high": Metric("Most over the draws", "s"),
    "held": Metric("Node time held, over the work"),
    "others_wait": Metric("Mean wait of other jobs", "s"),
}


def by_eligibility(job, cluster):
    """As if a workflow system submitted each task only once its parents had ended."""
    return job.submit


def tasks_of(graph, name: str, submit: float) -> list[JobSpec]:
    jobs = []
    for task, (length, parents) in enumerate(zip(graph.lengths, graph.parents, strict=True)):
        job = JobSpec(f"{name}-{task}", submit, 1, MARGIN * length, Busy(length), user=name)
        job.extra = {"workflow": name, "task_cores": 1}
        job.ties = Ties(after=tuple(f"{name}-{each}" for each in parents)) if parents else None
        jobs.append(job)
    return jobs


def allocation(graph, nodes: int) -> JobSpec:
    """One job, inside which the tasks are list-scheduled by their bottom levels."""
    inside = simulate(Workload(tasks_of(graph, "w", 0), nodes), order="bottom-level")
    length = inside.summary["makespan"]
    return JobSpec("w", 0, nodes, MARGIN * length, Busy(length))


def measure(log: Workload, times: dict[str, float], jobs: list[JobSpec], order) -> dict:
    everyone = sorted([*log.jobs, *jobs], key=lambda job: job.submit)
    table = simulate(Workload(everyone, NODES), order=order).jobs
    is_ours = table["user"].isin(list(times))
    ends = table[is_ours].groupby("user")["finish_time"].max()
    return {
        "makespan": fmean(ends[name] - time for name, time in times.items()),
        "held": sum(job.size * job.runtime for job in jobs) / len(times),
        "others_wait": table.loc[~is_ours, "waiting_time"].mean(),
    }


def draw(seed: int, count: int) -> list[dict]:
    recipe = {"kind": "lublin", "nodes": NODES, "jobs": count, "load": LOAD}
    log, rows = read_workload(recipe, seed=seed), []
    span = log.jobs[-1].submit
    submissions = range(int(0.1 * span), int(0.9 * span), APART)
    times = {f"flow{at}": float(time) for at, time in enumerate(submissions)}
    for shape, make in SHAPES.items():
        graph, ways = make(seed), {}
        for nodes in ALLOCATIONS:
            job = allocation(graph, nodes)
            jobs = [replace(job, id=name, user=name, submit=time) for name, time in times.items()]
            ways[f"One job of {nodes} nodes"] = jobs, "fcfs"
        tasks = [job for name, time in times.items() for job in tasks_of(graph, name, time)]
        ways["Tasks, submitted at once"] = tasks, "fcfs"
        ways["Tasks, submitted when ready"] = tasks, by_eligibility
        for way, (jobs, order) in ways.items():
            row = {"shape": shape, "way": way, "draw": seed, **measure(log, times, jobs, order)}
            rows.append(row | {"held": row["held"] / sum(graph.lengths), "workflows": len(times)})
    return rows


def main(study: Study) -> None:
    count, seeds = (200, 1) if study.quick else (2000, 5)
    results = pd.DataFrame([row for seed in range(seeds) for row in draw(seed, count)])
    groups, page = results.groupby(["shape", "way"], sort=False), study.page
    means = groups[["makespan", "held", "others_wait"]].mean()
    means = means.assign(low=groups["makespan"].min(), high=groups["makespan"].max())
    means = means[list(FIGURES)].reset_index()
    page.text(
        f"{count:,} jobs of the Lublin model offer {NODES} nodes a load of {LOAD:.0%}, under EASY. "
        f"A workflow comes every two days. The figures are means over {seeds} of the draws."
    )
    caption = "From a workflow's submission to its end. A dot is the mean of one draw."
    with page.figure("makespans", caption, size=(9, 3), ncols=2, sharex=True, sharey=True) as axes:
        for ax, (shape, own) in zip(axes, means.groupby("shape"), strict=True):
            ax.barh(own["way"], own["makespan"] / HOUR)
            drawn = results[results["shape"] == shape]
            ax.plot(drawn["makespan"] / HOUR, drawn["way"], "k.", markersize=4)
            ax.set(title=shape, xlabel="Mean makespan (h)")
        axes[0].invert_yaxis()
    page.table("makespans", means, columns=FIGURES)
    page.heading("Each draw")
    page.table("results", results, columns={key: FIGURES[key] for key in FIGURES if key in results})


with Study(
    "One allocation, or task by task",
    "How a workflow gets through the queue of a busy machine.",
) as study:
    main(study)
