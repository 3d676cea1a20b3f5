"""Small runs that share a file system of 10 bytes a second, at 1 byte a second for each node."""

from math import inf
from random import Random

from noctule import Busy, JobSpec, Workload, simulate
from noctule.model.profiles import Composed, Pfs


def app(name, size, work, volume, rounds=1, *, submit=0.0, limit=inf, **extra):
    """A job that repeats some work, then a write of `volume` in all."""
    profile = Composed((Busy(work), Pfs(0, volume / size)), rounds)
    return JobSpec(name, submit, size, limit, profile, extra=extra or None)


def steps(name, size, *profiles, submit=0.0, limit=inf):
    return JobSpec(name, submit, size, limit, Composed(profiles))


THREE = app("A", 10, 2, 60, 2), app("B", 8, 3, 16, 2), app("C", 5, 1, 5, 6)


def share(jobs, io="fair-share", *, nodes=None, **settings):
    settings = {"pfs_bandwidth": 10, "node_bandwidth": 1, "validate": True, **settings}
    return simulate(Workload(list(jobs), nodes or sum(job.size for job in jobs)), io=io, **settings)


def ends(run):
    return [job.attempts[-1].end for job in run._record.jobs]


def states(run):
    return [job.state.name for job in run._record.jobs]


def random_jobs(seed, count=6):
    """Jobs that read and write. Even seeds give whole numbers, so that events often coincide."""
    rng, jobs, submit = Random(seed), [], 0
    draw = rng.uniform if seed % 2 else rng.randint
    for number in range(count):
        submit += rng.choice([0, draw(0, 6)])
        phases = [
            rng.choice([Busy(draw(0, 5)), Pfs(draw(0, 4), 0), Pfs(0, draw(1, 4))]) for _ in range(3)
        ]
        profile = Composed((*phases, Pfs(0, draw(1, 3))), rng.randint(1, 3))
        jobs.append(JobSpec(str(number), submit, rng.randint(1, 14), 5000, profile))
    return jobs
