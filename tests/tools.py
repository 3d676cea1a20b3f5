"""Small workloads for tests, and the command line in this process."""

import random
from contextlib import redirect_stderr, redirect_stdout
from io import StringIO
from math import inf
from types import SimpleNamespace

from noctule import Busy, JobSpec, Workload, simulate
from noctule.cli.parser import execute


def J(nodes, run, limit=None, submit=0, user=None):
    """A job whose limit is its run time unless it is given."""
    return nodes, run, run if limit is None else limit, submit, user


def workload(nodes, *jobs):
    """The jobs get the ids 1, 2, ... in the order given, which must be that of submission."""
    specs = [
        JobSpec(str(i), float(submit), size, float(limit), Busy(float(run)), user)
        for i, (size, run, limit, submit, user) in enumerate(jobs, 1)
    ]
    return Workload(specs, nodes)


def run(nodes, *jobs, **settings):
    return simulate(workload(nodes, *jobs), **{"validate": True, **settings})


def starts(result):
    return list(result.jobs["starting_time"])


def tied_jobs(seed, nodes=8, count=40, *, gap=3, unlimited=0.0):
    """Jobs on a coarse grid of times, so that ends, limits and submissions often coincide."""
    draw, jobs, now = random.Random(seed), [], 0
    for _ in range(count):
        now += draw.choice([0, 0, draw.randint(0, 2 * gap)])
        seconds = draw.randint(1, 8)
        limit = max(1, seconds + draw.choice([-1, 0, 0, 1, 3, 10]))
        size = min(draw.randint(1, nodes), draw.randint(1, nodes))
        limit = inf if draw.random() < unlimited else limit
        jobs.append(J(size, seconds, limit, now, f"u{draw.randint(1, 3)}"))
    return jobs


def invoke(*arguments):
    """`noctule ARGUMENTS` without a new process. An `InputError` is raised, and not printed."""
    with redirect_stdout(StringIO()) as out, redirect_stderr(StringIO()) as err:
        try:
            status = execute(list(map(str, arguments)))
        except SystemExit as stop:  # after the help
            status = stop.code
    out, err = out.getvalue(), err.getvalue()
    return SimpleNamespace(exit_code=status, stdout=out, stderr=err, output=out + err)
