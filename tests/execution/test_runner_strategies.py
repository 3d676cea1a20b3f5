"""Whole runs under each strategy, against known values and an exact simulation."""

from collections import defaultdict
from dataclasses import dataclass
from fractions import Fraction
from math import inf

import pytest
from pytest import approx

from noctule import Busy, simulate
from noctule.model.profiles import Pfs
from noctule.theory.io import STRATEGIES
from tests.execution.io_runs import THREE, app, ends, random_jobs, share, states, steps

# The ends of A, B and C and the dilation; then MinYield, efficiency and utilization over [0, 10].
TABLE = {
    "fair-share": (20.1333, 13.2667, 15.6333, 1.3267, 0.7119, 0.7410, 0.3714),
    "fcfs": (16.1, 18.475, 23.325, 1.9438, 0.3800, 0.6913, 0.3217),
    "exclusive": (17, 20, 25, 2.0833, 0.3000, 0.6739, 0.3217),
    "round-robin": (16.1, 18.1, 24.3, 2.0250, 0.3800, 0.6913, 0.3217),
    "greedy-com": (21.7, 10.75, 12.225, 1.3562, 0.5445, 0.7739, 0.4043),
    "greedy-yield": (19.7, 15.48, 18.2, 1.5480, 0.3800, 0.6913, 0.3217),
    "periodic-greedy-yield": (19.864, 13.16, 16.568, 1.3807, 0.7080, 0.7452, 0.3757),
    "look-ahead-greedy-yield": (19.9, 13.475, 15, 1.3475, 0.7000, 0.7522, 0.3826),
    "set-10": (18.3, 20.3, 12, 2.0300, 0.3000, 0.6696, 0.3000),
    "best-next-event": (19.9, 13.4032, 15.9196, 1.3403, 0.7267, 0.7485, 0.3789),
}
IN_WINDOW = "io_min_yield", "io_efficiency", "io_utilization"


@pytest.mark.parametrize("name", STRATEGIES)
def test_three_applications(name):
    timer = {"io_interval": 1} if name.startswith("periodic") else {}
    whole, window = share(THREE, name, **timer), share(THREE, name, io_window=(0, 10), **timer)
    found = *ends(whole), whole.summary["io_dilation"], *(window.summary[k] for k in IN_WINDOW)
    assert found == approx(TABLE[name], abs=6e-5)


def test_the_sample_workload_is_these_applications(root):
    rates = {"pfs_bandwidth": "10GB/s", "node_bandwidth": "1GB/s"}
    run = simulate(root / "workloads/io-three-jobs.json", io="fcfs", **rates)
    assert ends(run) == approx(TABLE["fcfs"][:3])


@pytest.mark.parametrize(
    ("volume", "name", "lengths"),
    [
        (1, "exclusive", (2, 2)),
        (1, "fair-share", (3, 3)),
        (0.01, "exclusive", (2, 2)),
        (0.01, "set-10", (2, 2)),
        (0.01, "fair-share", (2.010, 1.015)),
    ],
)
def test_two_applications(volume, name, lengths):
    jobs = app("large", 1, 1, 1, 1000), app("other", 1, 1, volume, 2000)
    run = share(jobs, name, pfs_bandwidth=1, io_window=(0, 1500))
    moved = defaultdict(float)
    for start, end, job, _, _, rate in run._record.tables["bandwidth"].rows:
        moved[job] += rate * (min(end, 1500) - min(start, 1500))
    assert (1500 / moved["large"], 1500 * volume / moved["other"]) == approx(lengths, abs=4e-3)


@pytest.mark.parametrize(("m", "eps"), [(4, 0.1), (10, 0.01)])
def test_the_competitive_instance(m, eps):
    first = Pfs(0, 2 / m)
    a = [steps(f"a{i}", 1, first, Busy(2)) for i in range(m // 2)]
    b = [steps(f"b{i}", 1, first, Busy(eps / (m / 2 - 1)), Pfs(0, 2)) for i in range(m // 2)]
    for jobs, name, expected in (
        (a + b, "fcfs", (0, (m + 2) / (4 * m), (m - 2) / (4 * m))),
        (b + a, "fcfs", (0, (1 + eps) / m, eps / m)),
        (a + b, "fair-share", (1 / m, 1 / m, 0)),
    ):
        summary = share(jobs, name, pfs_bandwidth=1, io_window=(0, 1)).summary
        assert [summary[key] for key in IN_WINDOW] == approx(expected, abs=1e-9)


def phases(job):
    """(Seconds, 0) for work and (0, bytes) for a transfer, without the empty ones."""
    for step in job.profile.steps * job.profile.repeat:
        if not isinstance(step, Pfs):
            yield from [(step.seconds, 0)] if step.seconds else []
        elif volume := (step.bytes_to_read + step.bytes_to_write) * job.size:
            yield 0, volume


@pytest.mark.parametrize("name", STRATEGIES)
def test_caps_hold_each_volume_moves_once_and_every_job_ends(name):
    for seed in range(12):
        jobs = random_jobs(seed)
        window = {"io_window": (0, 15)} if seed % 3 == 0 else {}
        run = share(jobs, name, nodes=30, **window)
        assert set(states(run)) == {"SUCCEEDED"}
        rows = run._record.tables["bandwidth"].rows
        for time in {(row[0] + row[1]) / 2 for row in rows}:
            assert sum(row[5] for row in rows if row[0] <= time < row[1]) <= 10 + 1e-9
        for job, done in zip(jobs, run._record.jobs, strict=True):
            own = [(end - start, rate) for start, end, who, _, _, rate in rows if who == job.id]
            work, volume = map(sum, zip(*phases(job), strict=True))
            assert max(rate for _, rate in own) <= job.size + 1e-9
            assert sum(seconds * rate for seconds, rate in own) == approx(volume)
            held = done.attempts[0].end - done.attempts[0].start
            assert held == approx(work + sum(seconds for seconds, _ in own))


@dataclass
class Exact:
    """An application of the reference, which counts in fractions and shares no code."""

    release: Fraction
    cap: int
    left: list
    posted: Fraction | None = None
    last_end: float = -inf
    progress: Fraction = Fraction(0)
    end: Fraction | None = None


KEYS = {
    "fcfs": lambda a, now: a.posted,
    "exclusive": lambda a, now: a.posted,
    "round-robin": lambda a, now: a.last_end,
    "greedy-com": lambda a, now: a.left[0][1] / a.cap,
    "greedy-yield": lambda a, now: a.progress / (now - a.release) if now > a.release else 0,
}


def exact_rates(name, pending, now):
    if name == "fair-share":
        return {id(a): a.cap * min(1, Fraction(10, sum(b.cap for b in pending))) for a in pending}
    rates, free = defaultdict(int), 10
    for a in sorted(pending, key=lambda a: KEYS[name](a, now))[: 1 if name == "exclusive" else 99]:
        rates[id(a)] = min(a.cap, free)
        free -= rates[id(a)]
    return rates


def exact_ends(jobs, name):
    apps = [
        Exact(Fraction(j.submit), min(j.size, 10), [[*map(Fraction, p)] for p in phases(j)])
        for j in jobs
    ]
    now, decided = Fraction(0), None
    while any(a.left for a in apps):
        active = [a for a in apps if a.left and a.release <= now]
        pending = [a for a in active if a.left[0][1]]
        for a in pending:
            a.posted = now if a.posted is None else a.posted
        if decided != (requests := [(id(a), a.posted) for a in pending]):  # only I/O is an event
            rates, decided = exact_rates(name, pending, now), requests
        moving = [(a, 1, rates[id(a)]) if a.left[0][1] else (a, 0, 1) for a in active]
        step = min(
            [a.left[0][io] / rate for a, io, rate in moving if rate]
            + [a.release - now for a in apps if a.release > now]
        )
        now += step
        for a, io, rate in moving:
            a.left[0][io] -= rate * step
            a.progress += rate * step / (a.cap if io else 1)
            if not a.left[0][io]:
                del a.left[0]
                a.end, a.posted, a.last_end = now, None, now if io else a.last_end
    return [float(a.end) for a in apps]


@pytest.mark.parametrize("name", ["fair-share", *KEYS])
def test_ends_equal_those_of_an_exact_simulation(name):
    for seed in range(20):
        jobs = random_jobs(seed, 5)
        assert ends(share(jobs, name)) == approx(exact_ends(jobs, name), abs=1e-6), seed


@pytest.mark.parametrize("periods", ["known", "learned", "detected"])
def test_set_10_spares_the_short_period_however_it_knows_it(periods):
    jobs = app("slow", 10, 50, 500, 6), app("quick", 10, 0.9, 1, 500)
    assert share(jobs, "fcfs").summary["io_min_yield"] < 0.7
    assert share(jobs, "set-10", io_periods=periods).summary["io_min_yield"] > 0.9


def test_a_detected_period_sees_through_a_phase_posted_in_pieces():
    def last_period(source):
        seen = []

        def watch(pending, bandwidth, now, horizon):
            seen.append(pending[0].period)
            return [1]

        job = steps("A", 1, *[Busy(80), *[Pfs(0, 5)] * 4] * 16)
        share([job], watch, io_periods=source)
        return seen[-1]

    assert last_period("known") == 25
    assert last_period("learned") == approx(24, abs=0.1)
    assert last_period("detected") == approx(100, rel=0.05)


def test_the_default_interval_gives_two_ticks_for_each_transfer():
    """Alone, the jobs make 10 transfers in 16 s."""
    name = "periodic-greedy-yield"
    assert ends(share(THREE, name)) == ends(share(THREE, name, io_interval=16 / 20))
