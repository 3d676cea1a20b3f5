"""The figures of `summary.json`, from a run in memory or from its files."""

from array import array
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any

from noctule.metrics import jobs as per_job
from noctule.metrics.courses import course_of
from noctule.metrics.even_shares import share_evenly
from noctule.metrics.machine import bounded_window, useful_utilization, utilization_spread
from noctule.metrics.resources import holdings_of, resource_figures
from noctule.metrics.schedule import Schedule, Window, chosen_window, schedule_of
from noctule.model.job import State
from noctule.model.record import Record


def summarize(
    record: Record, *, window: Window | None = None, trim: float = 0.0, tau: float = per_job.TAU
) -> dict[str, Any]:
    """The metrics of a run, over all of it unless `window` or `trim` asks for a part.

    A job counts once, from its first submission to the start and end of its last course. The
    utilization counts every attempt, and no best-effort task.
    """
    jobs, attempts, submissions, states = schedules(record)
    window = chosen_window(submissions, window, trim)
    figures = summarize_schedules(
        jobs,
        attempts,
        submissions=submissions,
        states=states,
        nodes=record.nodes,
        window=window,
        tau=tau,
    )
    if record.portions:
        measured = bounded_window(window, submissions, attempts.end)
        figures |= resource_figures(record.portions, holdings_of(record, attempts.widths), measured)
    return figures


def schedules(record: Record) -> tuple[Schedule, Schedule, list[float], Counter[State]]:
    """The jobs that ran, their attempts, every submission, and a count of the unusual endings."""
    succeeded = State.SUCCEEDED
    submissions, unusual, submits, starts, ends, sizes = [], [], [], [], [], []
    useful = array("d")  # these floats are new, and would take five times the room in a list
    # One visit to each job: they lie all over the memory, and a pass per column costs thrice this.
    for job in record.jobs:
        submissions.append(job.submit)
        if job.state is not succeeded or len(job.attempts) > 1:
            unusual.append(job)
        for attempt in job.attempts:
            submits.append(job.submit)
            starts.append(attempt.start)
            ends.append(attempt.end)
            sizes.append(job.size)
            if (kept := attempt.useful) is None:
                kept = attempt.end - attempt.start if attempt.state is succeeded else 0.0
            useful.append(kept)
    if record.carries_over:
        sizes = [len(attempt.nodes) for job in record.jobs for attempt in job.attempts]
    attempts = Schedule(submits, starts, ends, sizes, useful)
    if portions := record.portions:
        weights = [portions.of(attempt) for job in record.jobs for attempt in job.attempts]
        attempts = attempts._replace(dominant=[w[0] for w in weights], used=[w[1] for w in weights])
    jobs = attempts._replace(useful=None)
    if any(len(job.attempts) > 1 for job in unusual):
        ran, each = [job.attempts for job in record.jobs if job.attempts], iter(useful)
        jobs = attempts.where([attempt is own[-1] for own in ran for attempt in own])
        jobs = jobs._replace(useful=[sum(islice(each, len(own))) for own in ran])
    if record.carries_over:
        courses = [course_of(job) for job in record.jobs if job.attempts]
        jobs = jobs._replace(
            start=[course.start for course in courses],
            suspended=[course.suspended for course in courses],
            dominant=jobs.dominant or [course.mean_nodes for course in courses],
        )
    if record.shares_evenly:
        nodes = [attempt.nodes for job in record.jobs for attempt in job.attempts]
        means, attempts = share_evenly(attempts, nodes)
        jobs = jobs._replace(dominant=means)
    return jobs, attempts, submissions, Counter(job.state for job in unusual)


def summarize_schedules(
    jobs: Schedule,
    attempts: Schedule,
    *,
    submissions: Sequence[float],
    states: Mapping[Any, int],
    nodes: int,
    window: Window | None,
    tau: float,
    chosen: bool = False,
) -> dict[str, Any]:
    """The counts and the makespan cover the whole run; the other figures cover the window.

    `submissions` and `states` take in the jobs that never ran. With `chosen`, `jobs` holds only
    those to measure.
    """
    first, last = bounded_window(None, submissions, attempts.end)
    measured = bounded_window(window, [first], [last])
    jobs = jobs if chosen else schedule_of(jobs, window)
    spread = utilization_spread(attempts, nodes, window=measured)
    figures = {
        "jobs": len(submissions),
        "rejected": states.get(State.REJECTED, 0),
        "timed_out": states.get(State.TIMED_OUT, 0),
        "killed": states.get(State.KILLED, 0),
        "failed": states.get(State.FAILED, 0),
        "makespan": last - first if attempts.end else None,
        "utilization": spread.utilization,
        "useful_utilization": useful_utilization(attempts, nodes, window=measured),
        "utilization_variance": spread.variance,
        **_wait_figures(jobs),
        **_response_figures(jobs, tau),
    }
    if window is None:
        return figures
    return figures | {
        "window_start": measured[0],
        "window_end": measured[1],
        "jobs_in_window": len(jobs.submit),
    }


def _wait_figures(jobs: Schedule) -> dict[str, float | None]:
    waits = per_job.waits(jobs)
    waits.sort()
    return {
        "mean_wait": per_job.mean(waits),
        "p95_wait": per_job.percentile(waits, 95),
        "max_wait": per_job.percentile(waits, 100),
    }


def _response_figures(jobs: Schedule, tau: float) -> dict[str, float | None]:
    responses, areas = per_job.responses(jobs), per_job.areas(jobs)
    slowdowns = per_job.bounded(responses, per_job.runtimes(jobs), tau)
    return {
        "mean_response": per_job.mean(responses),
        "max_response": max(responses, default=None),
        "area_weighted_response": per_job.weighted_mean(responses, areas),
        "mean_bounded_slowdown": per_job.mean(slowdowns),
        "weighted_slowdown": per_job.weighted_mean(slowdowns, areas),
    }
