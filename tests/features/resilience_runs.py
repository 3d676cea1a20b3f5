"""Small runs under failures, and what must hold of any of them."""

from itertools import pairwise
from math import inf
from random import Random

from pytest import approx

from noctule import simulate
from noctule.metrics.node_time import SHARES
from noctule.model.nodeset import NodeSet
from noctule.model.profiles import Busy
from noctule.model.workload import JobSpec, Workload


def workload(nodes, *jobs):
    """Jobs are (size, run time, limit, submission), named A, B, C..."""
    specs = [
        JobSpec(chr(65 + i), submit, size, limit, Busy(seconds))
        for i, (size, seconds, limit, submit) in enumerate((*job, 0)[:4] for job in jobs)
    ]
    return Workload(specs, nodes)


def run(nodes, *jobs, **settings):
    return simulate(workload(nodes, *jobs), validate=True, **settings)


def times(result, job):
    """The start and the end of each attempt."""
    attempts = next(each for each in result._record.jobs if each.id == job).attempts
    return [(attempt.start, attempt.end) for attempt in attempts]


def spans(result, kind):
    return sorted((span.start, span.end) for span in result._record.spans if span.kind == kind)


def random_workload(seed, jobs=25, nodes=8):
    rng, submit, specs = Random(seed), 0, []
    for i in range(jobs):
        submit += rng.choice([0, 0, rng.randrange(200)])
        seconds = rng.randrange(1, 400)
        limit = rng.choice([seconds, seconds, 2 * seconds, 500, seconds // 2 + 1, inf])
        size, user = rng.choice([1, 1, 2, 3, 4, nodes - 1]), f"u{rng.randrange(2)}"
        specs.append(JobSpec(str(i), submit, size, limit, Busy(seconds), user=user))
    return Workload(specs, nodes)


def check(result, load):
    """Worked out from the rows of the results alone."""
    record, summary = result._record, result.summary
    assert sum(summary[share] for share in SHARES) == approx(1)
    assert min(summary[share] for share in SHARES) > -1e-9
    by_node = {node: [] for node in range(load.nodes)}
    for job, spec in zip(record.jobs, load.jobs, strict=True):
        *killed, last = job.attempts
        assert all(a.reason in ("node failure", "node stolen") for a in killed)
        assert all(a.end <= b.start for a, b in pairwise(job.attempts))
        fits = spec.runtime <= spec.walltime
        assert last.state is job.state
        assert job.state.name == ("SUCCEEDED" if fits else "TIMED_OUT")
        for attempt in job.attempts:
            for node in attempt.nodes:
                by_node[node].append((attempt.start, attempt.end))
    for time, node, downtime, _ in record.tables["failures"].rows:
        for start, end in by_node[node]:
            assert end <= time or start >= time + downtime or start == end, "ran on a failed node"
    for held in by_node.values():
        assert all(a[1] <= b[0] for a, b in pairwise(sorted(held)))
    work = sum(spec.size * min(spec.runtime, spec.walltime) for spec in load.jobs)
    assert summary["useful_share"] * load.nodes * summary["makespan"] == approx(work)
    kept = sum(spec.size * spec.runtime for spec in load.jobs if spec.runtime <= spec.walltime)
    assert summary["useful_utilization"] * load.nodes * summary["makespan"] == approx(kept)


def nodes_of(result, job):
    attempts = next(each for each in result._record.jobs if each.id == job).attempts
    return [str(NodeSet(attempt.nodes)) for attempt in attempts]
