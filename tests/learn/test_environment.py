"""The environment, against Gymnasium's checker and against the built-in policies."""

import warnings
from dataclasses import replace

import gymnasium
import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from gymnasium.spaces import Box
from gymnasium.utils.env_checker import check_env

from noctule import DecisionError, InputError, Needs, simulate
from noctule.formats.simgrid import parse_platform
from noctule.generators import PowerStates, platform_xml
from noctule.learn import SchedulingEnv, ScorePolicy
from noctule.policies.orders import ORDERS
from tests.tools import J, starts, tied_jobs, workload

RECIPE = {"kind": "lublin", "nodes": 32, "load": 0.9, "jobs": 80}


def tied(seed):
    return workload(8, *tied_jobs(seed))


def oldest(env):
    return 0


def play(env, choose=oldest, **options):
    """The rewards of one episode."""
    env.reset(seed=0, options=options)
    rewards, done = [], False
    while not done:
        _, reward, done, _, info = env.step(choose(env))
        rewards.append(reward)
    assert info["summary"] is env.run.summary
    return rewards


@pytest.mark.parametrize(
    "settings", [{}, {"binding": True, "dense": True, "failures": "exponential:30d"}]
)
def test_gymnasiums_checker_passes_without_a_warning(settings):
    env = gymnasium.make("noctule/Scheduling-v0", workload=RECIPE, episode_jobs=20, **settings)
    with warnings.catch_warnings(action="error"):
        check_env(env.unwrapped)


@pytest.mark.parametrize("order", ["fcfs", "saf", "wfp3"])
@pytest.mark.parametrize("backfill", [False, True])
def test_picking_by_an_order_is_the_built_in_policy(order, backfill):
    def lowest(env):
        return env.jobs.index(min(env.jobs, key=lambda job: ORDERS[order](job, env.cluster)))

    built_in = {"policy": "easy", "backfill_order": "fcfs"} if backfill else {"policy": "fcfs"}
    for seed in range(4):
        jobs = tied(seed)
        play(env := SchedulingEnv(jobs, backfill=backfill, strict=True), lowest)
        assert starts(env.run) == starts(simulate(jobs, order=order, **built_in))
        scored = simulate(jobs, policy=ScorePolicy, order=order, backfill=backfill)
        assert starts(env.run) == starts(scored)


def binding_starts(jobs, score, backfill):
    """The protocol as it is written, one event at a time."""
    coming, queue, running, begun = list(jobs.jobs), [], [], {}
    now = 0.0

    def free():
        return jobs.nodes - sum(job.size for job in running)

    def end(job):
        return begun[job.id] + min(job.runtime, job.walltime)

    def event():
        nonlocal now
        first = min(running, key=end, default=None)
        if coming and (first is None or coming[0].submit <= end(first)):
            now = coming[0].submit
            queue.append(coming.pop(0))
        else:
            now = end(first)
            running.remove(first)

    def start(job):
        queue.remove(job)
        running.append(job)
        begun[job.id] = now

    while coming or queue:
        while not queue:
            event()
        head, shadow, room = min(queue, key=score), now, free()
        for job in sorted(running, key=lambda job: begun[job.id] + job.walltime):
            if room < head.size:
                shadow, room = begun[job.id] + job.walltime, room + job.size
        while head.size > free():
            for job in list(queue) if backfill else ():
                if job.size <= free() and now + job.walltime < shadow:
                    start(job)
            event()
        start(head)
    return [begun[job.id] for job in jobs.jobs]


@pytest.mark.parametrize("backfill", [False, True])
def test_binding_picks_follow_the_protocol_through_ties(backfill):
    def score(job):
        return job.walltime * job.size

    for seed in range(30):
        env = SchedulingEnv(jobs := tied(seed), binding=True, backfill=backfill)
        play(env, lambda env: env.jobs.index(min(env.jobs, key=score)))
        assert starts(env.run) == binding_starts(jobs, score, backfill)


def sharing():
    jobs = tied(1)
    jobs.jobs[:] = [replace(job, needs=Needs(1 + at % 4)) for at, job in enumerate(jobs.jobs)]
    return jobs


POWERED = parse_platform(platform_xml(32, power=PowerStates()), "powered")
FEATURES = {
    "failures": (RECIPE, {"failures": "exponential:200d", "default_limit": "2x"}),
    "power cap": (RECIPE, {"platform": POWERED, "power_cap": "5.5kW"}),
    "shared nodes": (sharing(), {}),
    "predictor": (RECIPE, {"predictor": "easy++", "default_limit": "9x", "load": 1.1}),
}


@pytest.mark.parametrize("feature", FEATURES)
def test_a_feature_is_a_keyword(feature):
    jobs, settings = FEATURES[feature]
    play(env := SchedulingEnv(jobs, seed=3, **settings))
    assert env.run.summary == simulate(jobs, seed=3, **settings).summary


@pytest.mark.parametrize("binding", [False, True])
@pytest.mark.parametrize("feature", FEATURES)
def test_an_agent_does_as_a_policy_what_it_did_in_the_environment(feature, binding):
    def act(observation, mask):
        allowed = np.flatnonzero(mask)
        return allowed[int(observation.sum() * 1000) % len(allowed)]

    jobs, settings = FEATURES[feature]
    env = SchedulingEnv(jobs, slots=8, binding=binding, strict=True, seed=3, **settings)
    (observation, _), done = env.reset(), False
    while not done:
        assert observation in env.observation_space
        observation, _, done, _, _ = env.step(act(observation, env.action_masks()))
    policy, settings = env.as_policy(act), dict(settings)
    if settings.pop("predictor", None):
        assert policy.predictor
    assert starts(simulate(jobs, policy=policy, seed=3, **settings)) == starts(env.run)


def test_the_mask_and_masked_actions():
    jobs = workload(4, J(1, 10), J(1, 20), J(1, 30), J(1, 40))
    env = SchedulingEnv(jobs, slots=2)
    env.reset()
    assert env.action_masks().tolist() == [True, True, False]  # nothing would end a wait
    assert env.step(2)[4]["masked_action"]
    assert not env.step(1)[4]["masked_action"]
    assert env.action_masks().tolist() == [True, True, True]
    env.step(2)
    assert env.cluster.now == 10
    env.step(0)
    assert env.action_masks().tolist() == [True, False, True]
    assert env.step(1)[2]
    assert starts(env.run) == [0, 10, 0, 10]
    with pytest.raises(ResetNeeded):
        env.step(0)
    (env := SchedulingEnv(jobs, strict=True)).reset()
    for action in 4, 128, 129, -1:
        with pytest.raises(DecisionError, match=f"action {action}"):
            env.step(action)


def test_run_times_do_not_show_until_a_job_ends():
    def seen(seconds):
        jobs = workload(8, *(J(1 + at % 3, seconds, 1e5, at) for at in range(30)))
        (env := SchedulingEnv(jobs, dense=True)).reset(seed=0)
        steps = [env.step(0)[:2] for _ in range(15)]
        assert env.cluster.now < 1000
        return [(observation.tolist(), reward) for observation, reward in steps]

    assert seen(1000) == seen(90_000)


def test_rewards():
    jobs = workload(2, J(2, 100), J(2, 50), J(1, 20, submit=10))  # they wait 0, 100 and 140
    assert play(SchedulingEnv(jobs, reward="max_wait"))[-2:] == [0, -140]
    assert sum(play(SchedulingEnv(jobs, reward="utilization"))) == pytest.approx(320 / 340)
    assert sum(play(SchedulingEnv(jobs, reward="-jobs"))) == -3
    assert sum(play(SchedulingEnv(jobs))) == pytest.approx(-(1 + 3 + 8) / 3)
    dense = SchedulingEnv(jobs, reward="mean_wait", dense=True, binding=True)
    for _ in range(2):
        assert play(dense) == pytest.approx([0, -190 / 3, -50 / 3])
    assert sum(play(SchedulingEnv(jobs, dense=True))) == pytest.approx(-4)
    own = SchedulingEnv(jobs, binding=True, reward=lambda cluster, summary: -len(cluster.waiting))
    assert play(own) == [-1, -1, 0]


def test_an_observation_of_ones_own():
    def sizes(cluster, jobs):
        return np.array([cluster.free_count, len(jobs)], np.float32)

    jobs = workload(4, J(3, 10), J(2, 10))
    env = SchedulingEnv(jobs, observation=sizes, observation_space=Box(0, 4, (2,)))
    assert env.reset()[0].tolist() == [4, 2]
    assert env.step(0)[0].tolist() == [1, 1]


def test_episodes_are_cut_from_the_scaled_log_and_run_on_its_machine():
    env = SchedulingEnv(RECIPE, episode_jobs=30, load=0.5, since="1h")
    play(env, first_job=17)
    assert list(env.run.jobs["submission_time"]) == [job.submit for job in env.log.jobs[17:47]]
    assert len({env.reset(seed=seed)[1]["first_job"] for seed in range(5)}) > 1


def test_an_episode_whose_jobs_are_all_rejected_ends_at_once():
    assert play(SchedulingEnv(workload(2, J(3, 10)), reward="-rejected")) == [-1]


@pytest.mark.parametrize("mode", ["sync", "async"])
def test_vector_environments(mode):
    envs = gymnasium.make_vec("noctule/Scheduling-v0", 2, mode, workload=RECIPE, episode_jobs=5)
    envs.reset(seed=0)
    ended = 0
    for _ in range(30):
        masks = np.array(envs.call("action_masks"))
        _, rewards, done, _, info = envs.step(masks.argmax(axis=1))
        if done.any():
            ended += done.sum()
            assert list(rewards[done]) == list(-info["summary"]["mean_bounded_slowdown"][done])
    envs.close()
    assert ended >= 4


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"reward": "mean_wiat"}, "mean_wait"),
        ({"reward": "rejected"}, "-rejected to lower"),
        ({"reward": "max_wait", "dense": True}, "dense=True needs"),
        ({"slots": 0}, "slots"),
        ({"slots": 10**9}, "limit"),
        ({"episode_jobs": 0}, "episode_jobs"),
        ({"policy": "easy"}, "the agent picks"),
        ({"observation": len}, "observation_space"),
        ({"failure": "1d"}, "--failures"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(InputError, match=message):
        SchedulingEnv(RECIPE, **arguments)


@pytest.mark.parametrize("options", [{"first_job": 71}, {"first_job": -1}, {"first": 0}])
def test_bad_options(options):
    with pytest.raises(InputError, match="first_job"):
        SchedulingEnv(RECIPE, episode_jobs=10).reset(options=options)
