"""What workflows add to a run's results: a row for each, and each task's parents."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

from noctule.core.agent import Agent
from noctule.core.cluster import Cluster
from noctule.model.job import Job, State, spec_of
from noctule.model.record import Table
from noctule.model.tasks import workflows_in

COLUMNS = (
    *("workflow", "workload_name", "tasks", "succeeded", "submission_time", "finish_time"),
    *("makespan", "critical_path", "stretch"),
)


class Figures(Agent):
    def on_close(self, cluster: Cluster) -> None:
        record = cluster.record
        specs = list(map(spec_of, jobs := record.jobs))
        record.columns["after"] = {
            job: " ".join(spec.ties.after)
            for job, spec in zip(jobs, specs, strict=True)
            if spec.ties
        }
        record.columns["critical"] = critical = dict.fromkeys(jobs, 0)
        rows: list[Sequence[Any]] = []
        groups = {key: [jobs[at] for at in own] for key, own in workflows_in(specs).items()}
        for (workload, name, _), tasks in groups.items():
            path = _critical_path(tasks)
            critical |= dict.fromkeys(path, 1)
            rows.append((name, workload, *_measures(tasks, _level(path[0]))))
        if not groups:  # dependent jobs that are no tasks
            critical |= dict.fromkeys(_critical_path(jobs), 1)
            return
        record.tables["workflows"] = Table(COLUMNS, rows)
        makespans, stretches = (
            [row[at] for row in rows if row[at] is not None]
            for at in map(COLUMNS.index, ("makespan", "stretch"))
        )
        record.figures |= {
            "workflows": len(rows),
            "workflows_failed": (failed := len(rows) - len(makespans)),
            "mean_workflow_makespan": fmean(makespans) if makespans else None,
            "mean_workflow_stretch": fmean(stretches) if stretches else None,
            "max_workflow_stretch": max(stretches, default=None),
        }
        if failed:
            record.warnings.append(
                f"In {failed:,} of the workflows a task did not succeed. They have no makespan, "
                "and the workflows' means leave them out."
            )


def _measures(tasks: list[Job], path: float) -> tuple[Any, ...]:
    succeeded = [job.state for job in tasks].count(State.SUCCEEDED)
    submit = min(job.submit for job in tasks)
    if succeeded < len(tasks):
        return len(tasks), succeeded, submit, None, None, path, None
    makespan = (end := max(job.attempts[-1].end for job in tasks)) - submit
    return len(tasks), succeeded, submit, end, makespan, path, makespan / path if path else None


def _level(job: Job) -> float:
    return spec_of(job).bottom_level or 0.0


def _critical_path(tasks: list[Job]) -> list[Job]:
    """From the first task of the highest level, always on to the child of the highest level."""
    ranked = sorted(tasks, key=_level, reverse=True)
    best_child = {
        (job.workload, id): job
        for job in reversed(ranked)
        if (ties := spec_of(job).ties)
        for id in ties.after
    }
    path = [ranked[0]]
    while child := best_child.get((path[-1].workload, path[-1].id)):
        path.append(child)
    return path
