"""The warnings that only a run's results call for."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from noctule.metrics.schedule import Window, overhang
from noctule.model.errors import first_few
from noctule.model.job import State
from noctule.model.record import REJECTED_FOR, Record
from noctule.model.units import format_duration

_FEWEST_CUT, _FEWEST_SPREAD = 20, 1000
"""Fewer jobs than these are likely to be made up, and to be as they were meant."""


def doubts(record: Record, summary: Mapping[str, Any], window: Window | None) -> Iterator[str]:
    jobs, makespan = record.jobs, summary["makespan"]
    if summary["rejected"]:
        yield from _rejections(record)
    if window and makespan is not None:
        first = min(job.submit for job in jobs)
        yield from overhang(window, (first, first + makespan))
    if summary["timed_out"] >= max(0.9 * len(jobs), _FEWEST_CUT):
        yield (
            f"{summary['timed_out']:,} of the {len(jobs):,} jobs were cut at their limit. If a "
            'table gives limits in minutes or hours, say so in its header, as in "walltime (h)".'
        )
    if makespan and len(jobs) >= _FEWEST_SPREAD and "window_start" not in summary:
        lead_in = jobs[len(jobs) // 100].submit - jobs[0].submit
        if lead_in > 0.15 * makespan and _work_share(record, len(jobs) // 100) < 0.05:
            yield (
                f"The first 1% of the jobs are spread over {format_duration(lead_in)}, which is "
                f"{lead_in / makespan:.0%} of the run and lowers the utilization. Leave them out "
                "with --since, or out of the figures with --window."
            )


def _work_share(record: Record, count: int) -> float:
    """That of the first `count` jobs, in the node time of all."""
    areas = [sum(job.size * (a.end - a.start) for a in job.attempts) for job in record.jobs]
    return sum(areas[:count]) / (sum(areas) or 1)


def _rejections(record: Record) -> Iterator[str]:
    rejected = (job for job in record.jobs if job.state is State.REJECTED)
    if large := [job.id for job in rejected if job.size > record.nodes]:
        yield (
            f"Rejected as larger than the machine's {record.nodes} nodes: {len(large)} of the "
            f"jobs ({first_few(large)})."
        )
    lacking = record.columns.get(REJECTED_FOR, {})
    for resource, count in Counter(lacking.values()).items():
        ids = [job.id for job, short in lacking.items() if short == resource]
        yield (
            f"Rejected because the machine is short of {resource} for them, even when it is "
            f"empty: {count} of the jobs ({first_few(ids)})."
        )
