"""Small runs on nodes with round figures, and a check of any of them from its files' rows alone."""

from functools import cache
from itertools import pairwise
from math import inf
from random import Random

from pytest import approx

from noctule import Busy, JobSpec, Workload, simulate
from noctule.formats.simgrid import parse_platform
from noctule.generators.platforms import PowerStates, platform_xml
from tests.tools import workload

# Busy power is 200, 164 and 125 W. Sleeping pays after (220 + 750 - 70) / 90 = 10 s.
NODE = PowerStates(100, 200, 10, 2, 110, 5, 150, (1, 0.8, 0.5))
HUNGRY = PowerStates(120, 300, 20, 3, 125, 8, 320, (1, 0.6))


@cache
def xml(nodes, mixed=False):
    if mixed:
        return platform_xml([(nodes // 2, 2e9), (nodes - nodes // 2, 1e9)], power=[HUNGRY, NODE])
    return platform_xml(nodes, power=NODE)


@cache
def machine(nodes, mixed=False):
    return parse_platform(xml(nodes, mixed), "machine")


def run(nodes, *jobs, **settings):
    return play(workload(nodes, *jobs), **settings)


def play(load, mixed=False, **settings):
    return simulate(load, **{"platform": machine(load.nodes, mixed), "validate": True, **settings})


def times(result):
    return [[(a.start, a.end) for a in job.attempts] for job in result._record.jobs]


def random_load(seed, jobs=25, nodes=8):
    """On a coarse grid of times, so that ends, switches and steps often coincide."""
    rng, submit, specs = Random(seed), 0.0, []
    for i in range(jobs):
        submit += rng.choice([0, 0, rng.randrange(8), rng.randrange(50)])
        seconds = float(rng.randrange(1, 30))
        limit = rng.choice([seconds, seconds, 2 * seconds, 60.0, seconds // 2 + 1])
        limit = inf if rng.random() < 0.04 else limit
        size = min(rng.randint(1, nodes), rng.randint(1, nodes))
        specs.append(JobSpec(str(i), submit, size, limit, Busy(seconds), f"u{rng.randrange(3)}"))
    return Workload(specs, nodes)


def random_steps(rng, low, high):
    starts = sorted({0, *(rng.randrange(400) for _ in range(rng.choice([0, 3, 10])))})
    return [(start, rng.randint(low, high)) for start in starts]


def check(result, mixed=False):
    """Builds each node's day from the attempts and the spans, and integrates the power anew."""
    record, summary = result._record, result.summary
    size = record.nodes
    held = [a for job in record.jobs for a in job.attempts] + record.tasks
    power = record.tables["power"].rows
    first, last = power[0][0], power[-1][0]
    assert summary["energy_joules"] == approx(sum(a[1] * (b[0] - a[0]) for a, b in pairwise(power)))

    joules = dict.fromkeys(("idle", "switching", "off"), 0.0)
    for node in range(size):
        own = HUNGRY if mixed and node < size // 2 else NODE
        rests = [s for s in record.spans if s.kind in ("asleep", "switching") and node in s.nodes]
        day = [(a.start, a.end, "busy") for a in held if node in a.nodes and a.start < a.end]
        day = sorted(day + [(span.start, span.end, span.kind) for span in rests])
        assert all(a[1] <= b[0] for a, b in pairwise(day)), "a node does two things at once"
        joules["idle"] += own.idle * (last - first)
        awake = not (day and day[0][::2] == (0, "asleep"))
        for start, end, kind in day:
            seconds = max(min(end, last) - max(start, first), 0)
            joules["idle"] -= own.idle * seconds
            if kind == "switching":
                length, watts = own[3:5] if awake else own[5:7]
                assert end - start == approx(length) or end >= last
                joules["switching"] += watts * seconds
                awake = not awake
            else:
                assert awake == (kind == "busy")
                joules["off"] += own.off * seconds * (kind == "asleep")
    for account, expected in joules.items():
        assert summary[f"{account}_joules"] == approx(expected, abs=1e-3)
    if not record.tasks:
        assert summary["busy_joules"] == approx(sum(attempt.energy for attempt in held), abs=1e-3)
    assert summary["energy_joules"] == approx(sum(joules.values()) + summary["busy_joules"])


def most_over(result, cap):
    """By how many watts the trace ever passes (time, watts) steps."""
    power = result._record.tables["power"].rows
    return max(
        (
            row[1] - watts
            for row, after in pairwise(power)
            for (start, watts), (end, _) in pairwise([*cap, (inf, 0)])
            if max(start, row[0]) < min(end, after[0])
        ),
        default=-inf,
    )
