"""What must hold of any run, under every policy and with every other feature."""

from random import Random

import pytest
from pytest import approx

from noctule import Agent, State
from tests.features.energy_runs import check, most_over, play, random_load, random_steps, times

SEEDS = 8
POLICIES = [
    {"policy": "fcfs"},
    {"policy": "easy"},
    {"policy": "easy", "order": "lqf", "placement": "energy"},
    {"policy": "easy", "predictor": "easy++", "backfill_order": "spf"},
    {"policy": "conservative"},
    {"policy": "conservative", "predictor": "perfect", "placement": "compact"},
    {"policy": "schedulers/shortest_first.py"},
    {"policy": "schedulers/depth_backfilling.py"},
    {"policy": "schedulers/impatient.py", "patience": 40},
]
FAILING = {"failures": "exponential:400", "downtime": 9}
FEATURES = [
    FAILING,
    FAILING | {"checkpoint": "6", "checkpoint_cost": 1, "stealing": "111"},
    FAILING
    | {"checkpoint": "6", "checkpoint_cost": 1, "stealing": "222", "policy": "conservative"},
    {"io": "fair-share", "io_pressure": 0.1},
    {"feedback": "10"},
    {"harvest": 3, "harvest_task": 4, "harvest_period": 3, "harvest_write": 0},
    {"harvest": "pi", "harvest_task": 4, "harvest_period": 3, "policy": "conservative"},
    {"requests": "speculative", "speculative_backfilling": True},
    {"requests": "speculative", "speculative_backfilling": True, "policy": "conservative"},
]


def named(settings):
    return "-".join(str(value).rpartition("/")[2] for value in settings.values())


def levers(seed):
    rng = Random(seed)
    sleeps, mixed = rng.random() < 0.7, rng.random() < 0.3
    settings = {
        "seed": seed,
        "mixed": mixed,
        "shutdown": sleeps,
        "shutdown_after": rng.choice([None, 0, 3, "never"]) if sleeps else None,
        "dvfs": rng.choice(["highest", "highest", "least-energy", "fixed:0.8"]),
        "power_cap": random_steps(rng, 300 if sleeps else 900, 2100 if mixed else 1700),
    }
    if settings["dvfs"] == "least-energy":
        settings["dvfs_model"] = rng.choice(["exact", "learned", "classical", 0.1])
    if rng.random() < 0.3:
        settings["capacity"] = random_steps(rng, 2, 8)
    return settings


def located(settings, root):
    policy = settings.get("policy", "easy")
    return settings | {"policy": root / policy if policy.endswith(".py") else policy}


@pytest.mark.parametrize("other", POLICIES + FEATURES, ids=named)
def test_power_never_passes_a_known_cap_and_no_job_runs_on_a_sleeping_node(other, root):
    for seed in range(SEEDS):
        settings = levers(seed)
        given = located(other, root)
        if given.get("placement") == "energy" and not settings["mixed"]:
            given["placement"] = "lowest"  # the same on hosts of one kind, where it is refused
        result = play(random_load(seed), **settings, **given)
        check(result, settings["mixed"])
        assert most_over(result, settings["power_cap"]) <= 1e-6, seed
        assert result.summary["seconds_above_cap"] == 0


@pytest.mark.parametrize("policy", ["fcfs", "easy", "conservative"])
def test_known_steps_kill_nothing_and_frequencies_change_no_outcome(policy):
    for seed in range(100, 100 + SEEDS):
        load = random_load(seed)
        result = play(load, policy=policy, **levers(seed))
        assert not result.summary.get("requeued"), seed
        assert not any("held their nodes" in text for text in result.summary["warnings"]), seed
        assert result.summary["rejected"] == result.summary["never_fit"]
        for job, spec in zip(result._record.jobs, load.jobs, strict=True):
            if spec.runtime <= spec.walltime:
                assert job.state in (State.REJECTED, State.SUCCEEDED)
            elif levers(seed).get("dvfs_model", "exact") == "exact":
                assert job.state in (State.REJECTED, State.TIMED_OUT)


@pytest.mark.parametrize("other", [*POLICIES[1::3], POLICIES[6], *FEATURES], ids=named)
def test_a_surprise_is_absorbed_within_one_wake_up_and_one_switch_off(other, root):
    for seed in range(200, 200 + SEEDS // 2):
        settings = levers(seed)
        settings.setdefault("capacity", [(0, 8)])
        result = play(random_load(seed), surprise=True, **settings, **located(other, root))
        check(result, settings["mixed"])
        cap = settings["power_cap"]
        grace = 11.001 if settings["shutdown"] else 0
        moments = sorted({time + lag for time, _ in cap for lag in (0, grace)})
        lenient = [
            (now, max(w for (t, w), (end, _) in zip(cap, [*cap[1:], (1e9, 0)], strict=True)
                      if t <= now < end + grace))
            for now in moments
        ]  # fmt: skip
        assert most_over(result, lenient) <= 1e-6, seed
        held = [(a.start, a.end, a.job.size) for j in result._record.jobs for a in j.attempts]
        for now in {start for start, _, _ in held} | {time for time, _ in settings["capacity"]}:
            allowed = [8, *(count for time, count in settings["capacity"] if time <= now)][-1]
            assert sum(size for start, end, size in held if start <= now < end) <= allowed


@pytest.mark.parametrize("policy", ["fcfs", "easy", "conservative"])
def test_a_cap_that_never_binds_changes_no_schedule(policy):
    for seed in range(SEEDS // 2):
        load = random_load(seed)
        assert times(play(load, policy=policy, power_cap=1600)) == times(play(load, policy=policy))
        both = {"policy": policy, "shutdown": True, "dvfs": "least-energy"}
        assert times(play(load, power_cap=1600, **both)) == times(play(load, **both))


def test_easys_shortcuts_change_no_schedule():
    class Reader(Agent):
        """Makes EASY reserve and try every job at every pass."""

        reads_plan = True

    for seed in range(2 * SEEDS):
        load, settings = random_load(seed, jobs=40), levers(seed) | {"validate": False}
        assert times(play(load, **settings)) == times(play(load, agents=[Reader()], **settings))


def test_each_job_draws_the_power_of_its_frequency():
    load = random_load(3, jobs=60)
    jobs = play(load, dvfs="least-energy", power_cap=1250, fluid_share="random").jobs
    assert set(jobs["frequency"]) == {1, 0.8, 0.5}
    slowed = 1 - jobs["fluid_share"] + jobs["fluid_share"] / jobs["frequency"]
    seconds = [min(spec.runtime, spec.walltime) for spec in load.jobs] * slowed
    watts = (100 + 100 * jobs["frequency"] ** 2) * jobs["requested_number_of_resources"]
    assert list(jobs["execution_time"]) == approx(list(seconds))
    assert list(jobs["consumed_energy"]) == approx(list(seconds * watts))
