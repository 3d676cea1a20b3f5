"""A trained agent's file, as a policy wherever a policy goes."""

import json

import numpy as np
import pytest

from noctule import InputError, Simulation, simulate
from noctule.campaign import Campaign, rerun
from noctule.learn import SchedulingEnv, ScorePolicy, load_agent, save_agent, slot_policy
from tests.tools import J, invoke, starts, tied_jobs, workload

RECIPE = {"kind": "lublin", "nodes": 32, "load": 0.9, "jobs": 80}
JOBS = workload(8, *tied_jobs(2))
SHORTEST = {
    "noctule_agent": 1,
    "slots": 64,
    "binding": True,
    "backfill": True,
    "wait": 9,
    "layers": [
        {"weight": [[0, 0, 1, 0, 0, 0, 0, 0]], "bias": [0], "activation": "tanh"},
        {"weight": [[-1]], "bias": [0]},
    ],
}


@pytest.fixture
def agent(tmp_path):
    (path := tmp_path / "agent.json").write_text(json.dumps(SHORTEST))
    return path


def test_a_network_that_scores_the_estimate_is_shortest_first(agent):
    scored = simulate(JOBS, policy=ScorePolicy, order="spf", binding=True)
    assert starts(simulate(JOBS, policy=agent)) == starts(scored)
    built_in = simulate(JOBS, policy="fcfs", order="spf")
    assert starts(simulate(JOBS, policy=agent, binding=False, backfill=False)) == starts(built_in)


def test_a_network_over_all_slots_keeps_to_the_mask(agent):
    last = {"weight": [[0] * 16] * 3, "bias": [0, 1, -1]}
    agent.write_text(json.dumps(SHORTEST | {"slots": 2, "wait": None, "layers": [last]}))
    second = SchedulingEnv(JOBS, slots=2, binding=True).as_policy(lambda _, mask: int(mask[1]))
    assert starts(simulate(JOBS, policy=agent)) == starts(simulate(JOBS, policy=second))


def test_an_agent_that_learnt_to_wait_does(agent):
    agent.write_text(json.dumps(SHORTEST | {"binding": False}))
    assert starts(simulate(workload(2, J(1, 5), J(1, 9)), policy=agent)) == [0, 5]


def test_it_forks_and_forecasts(agent):
    exact = workload(8, *((size, run, run, at, user) for size, run, _, at, user in tied_jobs(2)))
    simulation = Simulation(exact, policy=agent)
    simulation.run_until(exact.jobs[-1].submit)
    twin, foreseen = simulation.fork(), simulation.cluster.forecast()
    assert starts(twin.finish()) == starts(simulation.finish())
    assert foreseen and foreseen == {job: job.attempts[0].start for job in foreseen}


def test_the_command_line_and_campaigns_know_the_file_by_its_content(agent, root, tmp_path):
    log, out = root / "workloads/sample.swf", tmp_path / "run"
    invoke("run", log, "--policy", agent, "--until", "1d", "--out", out)
    assert str(agent) in json.loads((out / "manifest.json").read_text())["inputs"]
    rerun(out)
    campaign = Campaign({"workload": log, "until": "1d"}, grid={"policy": [agent]})
    (row,) = campaign.run(tmp_path / "all", workers=1, report=False).itertuples()
    assert row.mean_wait == json.loads((out / "summary.json").read_text())["mean_wait"]
    agent.write_text(json.dumps(SHORTEST | {"wait": 8}))
    assert campaign.run(tmp_path / "all", workers=1, report=False)["run"][0] != row.run


def test_on_real_batsim(agent, real_batsim):
    batsim = {"backend": "batsim", "batsim": real_batsim}
    jobs = workload(
        8, *((1 + at % 7, 9.37 + at % 5, 20 + at % 9, at * 1.13, None) for at in range(30))
    )
    expected = starts(simulate(jobs, policy=agent))
    assert starts(simulate(jobs, policy=agent, **batsim)) == pytest.approx(expected, abs=0.01)
    env, act, done = SchedulingEnv(jobs, binding=True, **batsim), load_agent(agent)().act, False
    observation, _ = env.reset()
    while not done:
        observation, _, done, _, _ = env.step(act(observation, env.action_masks()))
    assert starts(env.run) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"noctule_agent": 2}, "noctule_agent"),
        ({"wait": None}, "layer 1 needs a row of 512"),
        ({"layers": [{"weight": [[0] * 8] * 2, "bias": [0, 0]}]}, "gives 2 scores"),
        ({"layers": [{"weight": [[0] * 8], "bias": [0], "activation": "eval"}]}, "eval"),
    ],
)
def test_a_wrong_file_is_refused(agent, change, message):
    agent.write_text(json.dumps(SHORTEST | change))
    with pytest.raises(InputError, match=message):
        simulate(JOBS, policy=agent)


@pytest.mark.parametrize("per_job", [False, True])
def test_a_saved_model_acts_as_it_does_in_pytorch(per_job, tmp_path):
    sb3 = pytest.importorskip("sb3_contrib", reason="PyTorch is in no extra")
    from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

    env, path = SchedulingEnv(RECIPE, slots=16, default_limit="2x"), tmp_path / "agent.json"
    network = slot_policy() if per_job else "MlpPolicy"
    model = sb3.MaskablePPO(network, env, n_steps=64, n_epochs=2, seed=0).learn(64)
    save_agent(model, path)
    act, picks = load_agent(path)().act, set()

    def both(observation, mask):
        action, _ = model.predict(observation, action_masks=mask, deterministic=True)
        assert act(observation, mask) == action
        picks.add(int(action))
        return action

    simulate(RECIPE, policy=env.as_policy(both), default_limit="2x")
    assert np.ptp(list(picks))
    with pytest.raises(InputError, match="already exists"):
        save_agent(model, path)
    with pytest.raises(InputError, match="normalized"):
        save_agent(sb3.MaskablePPO(network, VecNormalize(DummyVecEnv([lambda: env]))), path)
