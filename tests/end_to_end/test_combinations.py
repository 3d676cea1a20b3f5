"""Features drawn at random work together, or are refused by name before the run."""

import random
import re
from collections import Counter
from dataclasses import replace

import pandas as pd
import pytest

from noctule import Agent, Busy, InputError, JobSpec, NodeSet, Workload, simulate
from noctule.cli.parser import execute
from noctule.features.resilience.stealing import VARIANTS
from noctule.model.needs import Needs
from noctule.model.workload import Ties
from noctule.policies import POLICIES
from noctule.policies.orders import ORDERS
from noctule.theory.io.strategies import STRATEGIES

NODES, CORES, JOBS = 8, 4, 16
SEEDS = range(60)
ENERGIES = [f"{state}_joules" for state in ("busy", "idle", "switching", "off")]
SHARES = [
    [f"harvest_{use}_share" for use in ("normal", "useful", "killed", "idle")],
    [f"{use}_share" for use in ("useful", "checkpoint", "recovery", "idle", "down")]
    + [f"{cause}_loss_share" for cause in ("failure", "stealing", "other")],
]


def draw_workload(draw):
    jobs, now = [], 0.0
    for number in range(JOBS):
        now += draw.choice([0, 100 * draw.randint(0, 15)])
        seconds = 100.0 * draw.randint(1, 12)
        limit = seconds * draw.choice([0.9, 1, 2, 2, 4])
        size = min(draw.randint(1, NODES), draw.randint(1, NODES))
        job = JobSpec(str(number), now, size, limit, Busy(seconds), recorded_wait=0.0)
        jobs.append(replace(job, user=draw.choice("abc"), application=draw.choice("xy")))
    return Workload(jobs, NODES)


def with_needs(draw, workload):
    """Shared nodes, ties and a pool, each in some of the runs; and the settings for them."""
    shares, ties, pool = (draw.random() < chance for chance in (0.6, 0.5, 0.3))
    for number, job in enumerate(workload.jobs):
        if shares and draw.random() < 0.8:
            job.needs = Needs(draw.choice([0.5, 1, 2, CORES]))
        if pool:
            job.extra = {"licences": draw.randint(0, 2)}
        if ties and number:
            after = Ties(after=(str(draw.randrange(number)),), think_time=100.0)
            job.ties = draw.choice([None, None, Ties(eligible=300.0), after])
    if ties and draw.random() < 0.5:
        first, second = workload.jobs[5:7]
        first.size, second.size, second.submit = 1, 2, first.submit
        first.ties = second.ties = Ties(group="5")
    return {"pool": "licences=3"} if pool else {}


def draw_settings(draw):
    """Each family of settings is on in about half of the runs."""
    pick = draw.choice

    def maybe(chance=0.5, **settings):
        return settings if draw.random() < chance else {}

    settings = {"policy": pick(list(POLICIES)), "seed": draw.randrange(100)}
    settings |= maybe(order=pick(list(ORDERS)))
    settings |= maybe(0.2, predictor=pick(["perfect", "easy++"]))
    settings |= maybe(0.2, placement="compact")
    settings |= maybe(feedback=pick([0, "10m"]))
    settings |= maybe(
        requests=pick(["longest", "neuro", "speculative"]), **maybe(speculative_backfilling=True)
    )
    settings |= maybe(io=pick(list(STRATEGIES)), io_pressure=0.3, io_every=400)
    settings |= maybe(failures=pick(["exponential:4h", "weibull:4h:0.7"]), downtime=pick([0, 200]))
    cost = {"checkpoint_volume": 1e9} if "io" in settings else {"checkpoint_cost": 20}
    if "failures" in settings:
        settings |= maybe(0.7, checkpoint=pick([300, "young-daly", "next"]), **cost)
        if settings["policy"] == "conservative":
            settings |= maybe(stealing=pick(list(VARIANTS)))
    else:
        settings |= maybe(0.2, checkpoint=300, **cost)
    settings |= maybe(shutdown=True, **maybe(shutdown_after=60))
    settings |= maybe(power_cap=pick(["75%", "90%"]))
    settings |= maybe(0.3, dvfs=pick(["least-energy", "fixed:0.8"]))
    settings |= maybe(
        harvest=pick(["pi", "fill", 3]),
        harvest_task=200,
        harvest_period=200,
        harvest_write=pick([0, 1e9]),
    )
    return settings


class Tally(Agent):
    def on_begin(self, cluster):
        self.begun, self.finished = True, Counter()

    def on_finish(self, cluster, job):
        self.finished[job.id] += 1


@pytest.fixture(scope="module")
def platform(tmp_path_factory):
    return write_platform(tmp_path_factory.mktemp("combinations"))


@pytest.fixture(scope="module")
def multicore(tmp_path_factory):
    return write_platform(tmp_path_factory.mktemp("shared"), "--cores", str(CORES))


def write_platform(folder, *more):
    path = folder / "platform.xml"
    arguments = ["platform", "generate", "--nodes", str(NODES), "--energy", "--out", str(path)]
    arguments += ["--node-bandwidth", "100MBps", "--pfs-bandwidth", "200MBps"]
    execute([*arguments, *more])
    return path


def run_drawn(seed, platform, needs=False, **more):
    """The run, or None if it was refused. With `needs`, each setting that is refused is dropped."""
    draw = random.Random(seed)
    workload, settings, tally = draw_workload(draw), draw_settings(draw), Tally()
    settings |= with_needs(draw, workload) if needs else {}
    run = None
    while run is None:
        print(seed, settings)
        try:
            run = simulate(workload, platform=platform, agents=[tally], **settings, **more)
        except InputError as error:
            assert not hasattr(tally, "begun"), f"refused during the run: {error}"
            flags = [flag[2:].replace("-", "_") for flag in re.findall(r"--[\w-]+", str(error))]
            named = [flag for flag in flags if flag in settings]
            assert named, f"names no setting: {error}"
            if not needs:
                return None
            del settings[named[0]]
    if needs:
        check_ties(workload, run)
    assert tally.finished == dict.fromkeys(map(str, range(JOBS)), 1)
    if not settings.keys() & {"io", "dvfs", "power_cap"}:  # these stretch a job's work
        done = run.jobs[run.jobs["success"] == 1]
        needed = [workload.jobs[int(job)].runtime for job in done["job_id"]]
        assert list(done["useful_time"]) == pytest.approx(needed), "work is kept exactly once"
    return run


def check_ties(workload, run):
    normal = run.attempts[run.attempts["best_effort"] == 0].groupby("job_id")
    starts, ends = normal["starting_time"].min(), normal["finish_time"].max()
    for job in workload.jobs:
        if job.ties and job.id in starts:
            assert all(starts[job.id] >= ends.get(id, -100) + 100 - 1e-6 for id in job.ties.after)
            assert not job.ties.group or starts[job.id] == starts[job.ties.group]


def check(seed, platform, needs=False):
    if (run := run_drawn(seed, platform, needs, validate=True)) is None:
        return False
    summary, attempts = run.summary, run.attempts
    assert summary["jobs"] == len(run.jobs) == JOBS
    assert not run.jobs["final_state"].isin(["WAITING", "RUNNING", "STOPPED"]).any()

    held = [[] for _ in range(NODES)]
    cores = run.jobs.set_index("job_id").get("shared_cores", pd.Series()).dropna()
    for row in attempts.itertuples():
        assert 0 <= row.useful_time <= row.finish_time - row.starting_time + 1e-6
        for node in NodeSet(row.allocated_resources):
            share = 0 if row.best_effort else cores.get(row.job_id, CORES) / CORES
            held[node].append((row.starting_time, row.finish_time, share))
    busy = sum((end - start) * share for spans in held for start, end, share in spans)
    if summary["makespan"]:
        assert busy == pytest.approx(summary["utilization"] * NODES * summary["makespan"])
    for span in run._record.spans:
        if span.kind in ("down", "asleep") and span.start < span.end:
            for node in span.nodes:
                overlap = [(s, e) for s, e, _ in held[node] if s < span.end and span.start < e]
                assert not [(s, e) for s, e in overlap if s < e], span
    for spans in held:
        for time, _, _ in spans:
            assert sum(share or 1 for start, end, share in spans if start <= time < end - 1e-9) <= 1

    for family in SHARES:
        if family[0] in summary:
            assert sum(summary.get(key, 0) for key in family) == pytest.approx(1)
    assert sum(summary[key] for key in ENERGIES) == pytest.approx(summary["energy_joules"])

    assert not summary.get("cap_violations")

    again = run_drawn(seed, platform, needs)
    assert again.summary == summary
    pd.testing.assert_frame_equal(again.attempts, attempts)
    return True


def test_random_combinations(platform):
    ran = [seed for seed in SEEDS if check(seed, platform)]
    assert len(ran) > len(SEEDS) / 2


@pytest.mark.parametrize("seed", range(40))
def test_random_combinations_with_shared_nodes_ties_and_pools(seed, multicore):
    assert check(seed, multicore, needs=True)


def check_backend(seed, platform, program, needs=False):
    if (embedded := run_drawn(seed, platform, needs)) is None:
        return False
    launched = run_drawn(seed, platform, needs, backend="batsim", batsim=program)
    pd.testing.assert_frame_equal(launched.attempts, embedded.attempts, rtol=0, atol=1e-3)
    return True


def test_random_combinations_give_the_same_attempts_on_real_batsim(platform, real_batsim):
    ran = [seed for seed in range(20) if check_backend(seed, platform, real_batsim)]
    assert len(ran) > 10


@pytest.mark.parametrize("seed", range(12))
def test_shared_nodes_give_the_same_attempts_on_real_batsim(seed, multicore, real_batsim):
    assert check_backend(seed, multicore, real_batsim, needs=True)
