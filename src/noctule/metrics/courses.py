"""A job's course: its last attempt, with those whose work it carried on.

A suspension or a resize ends an attempt and no course, so it adds nothing to the job's wait.
"""

from itertools import pairwise
from typing import NamedTuple

from noctule.model.job import Job, State

SUSPENDED_TIME, MEAN_NODES = COURSE_COLUMNS = "suspended_seconds", "mean_nodes"
"""The columns of `jobs.csv` in a run that suspended or resized a job."""


class Course(NamedTuple):
    start: float
    suspended: float
    """Seconds between its attempts."""
    mean_nodes: float
    """Over the time that it ran."""


def course_of(job: Job) -> Course:
    """For a job that ran."""
    first = len(job.attempts) - 1
    while first and job.attempts[first - 1].state is State.CONTINUED:
        first -= 1
    own = job.attempts[first:]
    ran = sum(each.end - each.start for each in own)
    area = sum(len(each.nodes) * (each.end - each.start) for each in own)
    suspended = sum((after.start - before.end for before, after in pairwise(own)), 0.0)
    return Course(own[0].start, suspended, area / ran if ran else len(own[-1].nodes))
