"""RLScheduler's table (Zhang et al. 2020): five heuristics, two logs, two metrics, two modes."""

from functools import cache
from math import log2, log10
from statistics import fmean

import pytest
from gymnasium.spaces import Discrete

from noctule.learn import SchedulingEnv

FIRST_JOBS = 1981, 2756, 4299, 8850, 3316, 2714, 5228, 7762, 4022, 7085


def mistaken_wait(job):
    """The source takes a wait from a start time that is still -1."""
    return -1 - job.submit


SCORES = {
    "fcfs": None,
    "wfp3": lambda job: -((mistaken_wait(job) / job.estimate) ** 3) * job.size,
    "unicep": lambda job: -mistaken_wait(job) / (log2(job.size + 1e-15) * job.estimate),
    "sjf": lambda job: job.estimate,
    "f1": lambda job: log10(job.estimate) * job.size + 870 * log10(job.submit),
}
PUBLISHED = {
    ("lublin_256", False): "7273.77 .657 19753.53 .747 22274.74 .691 277.35 .762 258.37 .816",
    ("lublin_256", True): "235.82 .868 133.87 .864 307.23 .883 73.31 .778 75.07 .840",
    ("lublin_256_new2", False): "7842.47 .404 9523.18 .543 11265.31 .510 787.89 .562 698.34 .478",
    ("lublin_256_new2", True): "247.61 .587 318.35 .583 379.59 .587 91.99 .593 148.25 .552",
}


def their_utilization(jobs):
    """It ends at the last start, and so can exceed 1."""
    attempts = [job.attempts[0] for job in jobs]
    work = sum(each.job.size * (each.end - each.start) for each in attempts)
    return work / (256 * (max(each.start for each in attempts) - jobs[0].submit))


def nothing(cluster, jobs):
    return 0


@pytest.mark.parametrize(("log", "backfill"), PUBLISHED)
def test_the_published_figures(public_data, log, backfill):
    env = SchedulingEnv(
        public_data / f"swf/{log}.swf.gz",
        episode_jobs=1024,
        slots=1024,
        binding=True,
        backfill=backfill,
        strict=True,
        default_limit="1x",
        observation=nothing,
        observation_space=Discrete(1),
    )
    figures = []
    for score in SCORES.values():
        slowdowns, utilizations = [], []
        for first in FIRST_JOBS:
            env.reset(options={"first_job": first})
            done, key = False, score and cache(score)
            while not done:
                action = env.jobs.index(min(env.jobs, key=key)) if key else 0
                _, reward, done, _, _ = env.step(action)
            slowdowns.append(-reward)
            utilizations.append(their_utilization(env.cluster.record.jobs))
        figures += [f"{fmean(slowdowns):.2f}", f"{fmean(utilizations):.3f}"[1:]]
    assert " ".join(figures) == PUBLISHED[log, backfill]
