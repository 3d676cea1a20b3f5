"""Under any features, a fork and its original both end as the whole run does."""

import random
from dataclasses import replace

import pandas as pd
import pytest

from noctule import InputError, Simulation, Workload, simulate
from noctule.model.profiles import Composed, Delay, Homogeneous, Pfs
from tests.end_to_end.test_combinations import NODES, draw_settings, draw_workload, write_platform

SEEDS = range(40)


@pytest.fixture(scope="module")
def platform(tmp_path_factory):
    return write_platform(tmp_path_factory.mktemp("forks"))


def physical(draw, workload, *, messages):
    """The same jobs, which now compute, use the store and perhaps communicate."""
    jobs = []
    for job in workload.jobs:
        work = Homogeneous(job.runtime * 2e8, draw.choice([0, 1e8]) * messages)
        steps = draw.choice([(work,), (work, Pfs(0, 1e9)), (Pfs(1e9, 1e8), Delay(30), work)])
        noise = {"phase_noise": 0.2} if draw.random() < 0.3 else {}
        jobs.append(replace(job, profile=Composed(steps, 3), extra=noise))
    return Workload(jobs, NODES)


def draw_run(draw, folder):
    workload, settings, pick = draw_workload(draw), draw_settings(draw), draw.choice

    def sometimes(needed, chance=0.4, **more):
        if (needed is None or needed in settings) and draw.random() < chance:
            settings.update(more)

    if draw.random() < 0.35:
        plain = draw.random() < 0.5
        workload = physical(draw, workload, messages=plain)
        kept = {"policy", "seed", "order", "placement", "shutdown"}
        if not plain:
            kept |= {"io", "failures", "downtime", "checkpoint", "checkpoint_volume"}
            kept |= {"checkpoint_cost", "stealing"}
        settings = {name: value for name, value in settings.items() if name in kept}
    sometimes("failures", cascades=0.3, platform_age="1h")
    if "failures" in settings:
        sometimes("checkpoint", checkpoint=pick(["next-cheap", "bi-periodic", "exact"]))
    elif draw.random() < 0.3:
        settings["failures"] = [(900 * n, draw.randrange(NODES), 300) for n in range(1, 7)]
    if "checkpoint" not in settings:
        sometimes("requests", request_checkpoints="all", request_checkpoint_cost=20)
    sometimes("io", io_window=(500, 4000))
    sometimes("io", 0.2, burst_buffer=2e9)
    if draw.random() < 0.25:
        settings["events"] = events = folder / "events.txt"
        events.write_text(
            '{"type": "machine_unavailable", "resources": "0-1", "timestamp": 700}\n'
            '{"type": "machine_available", "resources": "0-1", "timestamp": 2500}\n'
        )
    elif draw.random() < 0.3:
        settings["capacity"] = capacity = folder / "capacity.csv"
        capacity.write_text("time,nodes\n0,8\n1250,4\n2650,8\n4050,6\n5000,8\n")
    if "power_cap" in settings and draw.random() < 0.4:
        settings["power_cap"] = cap = folder / "cap.csv"
        cap.write_text("time,watts\n0,1600\n1250,1150\n3050,1600\n")
    return workload, settings


def assert_same(run, whole):
    assert repr(run.summary) == repr(whole.summary)
    assert run._record.spans == whole._record.spans
    assert run.tables.keys() == whole.tables.keys()
    for name in "jobs", "attempts":
        pd.testing.assert_frame_equal(getattr(run, name), getattr(whole, name), check_exact=True)
    for name, table in whole.tables.items():
        pd.testing.assert_frame_equal(run.tables[name], table, check_exact=True)


def sabotage(twin):
    cluster = twin.cluster
    for attempt in cluster.running:
        cluster.kill(attempt.job)
    for job in cluster.waiting[::2]:
        cluster.reject(job)
    twin.finish()


def check(seed, platform, folder):
    draw = random.Random(seed)
    workload, settings = draw_run(draw, folder)
    print(seed, settings)
    try:
        whole = simulate(workload, platform=platform, **settings)
    except InputError as refusal:
        print(refusal)
        return False
    original, twins = Simulation(workload, platform=platform, **settings), []
    last_start = whole.attempts["starting_time"].max()
    for time in sorted(draw.uniform(0, last_start) for _ in range(3)):
        original.run_until(max(time, original.now))
        if draw.random() < 0.5 and original.now < last_start:
            assert original.next_decision()
        cluster = original.cluster
        starts = cluster.forecast()
        assert starts.keys() == {*cluster.waiting, *cluster.held}
        assert all(start >= cluster.now for start in starts.values())
        sabotage(original.fork())
        if settings["policy"] == "easy":
            original.fork(order="lpf").finish()
        twins.append(original.fork())
    late = original.fork()
    everyone = [original, *twins]
    draw.shuffle(everyone)
    runs = [each.finish() for each in everyone]
    sabotage(late)  # it shares their history, and they make their tables only when asked
    for run in runs:
        assert_same(run, whole)
    return True


def test_forks_of_random_combinations(platform, tmp_path):
    ran = [seed for seed in SEEDS if check(seed, platform, tmp_path)]
    assert len(ran) > len(SEEDS) / 2
