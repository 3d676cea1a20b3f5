from math import exp

import pytest
from pytest import approx

from noctule import (
    Agent,
    DecisionError,
    InputError,
    JobSpec,
    Policy,
    State,
    Workload,
    simulate,
)
from noctule.core.node_pool import NodePool
from noctule.features.harvest import accounts as harvest_accounts
from noctule.model.nodeset import NodeSet
from noctule.model.profiles import Composed, Delay, Pfs
from noctule.theory.control import Constant, Controller, Gains, Pid
from tests.tools import J, run, starts, tied_jobs, workload

SHARES = [f"harvest_{kind}_share" for kind in ("normal", "useful", "killed", "idle")]
EXACT = {"harvest_write": 0, "harvest_jitter": 0}
SERVER = {"pfs_bandwidth": "149MB/s"}


def alone(harvest="pi", until="1h", jobs=(), **settings):
    """The published machine."""
    settings = {**SERVER, "harvest_until": until, **settings}
    return simulate(Workload(list(jobs), 100), harvest=harvest, **settings)


def tasks(result):
    return result.attempts[result.attempts["best_effort"] == 1]


def counts(result):
    return [result.summary[f"harvest_tasks_{outcome}"] for outcome in ("done", "killed", "cut")]


class Booked(Policy):
    """Promises every job a start at 150 s."""

    def decide(self, cluster):
        for job in cluster.waiting:
            if cluster.now < 150:
                cluster.plan.reserve(job, 150)
                cluster.wake_at(150)
            else:
                cluster.start(job)


@pytest.mark.parametrize(
    ("horizon", "expected"),
    [(0, (48, 180, 0)), (60, (48, 0, 180)), (None, (48, 0, 180)), (120, (42, 0, 540))],
)
def test_the_horizon_trades_killed_against_idle_time(horizon, expected):
    settings = {"harvest_task": 60, "harvest_until": 360, "harvest_horizon": horizon, **EXACT}
    summary = run(10, J(6, 90), policy=Booked, harvest="fill", **settings).summary
    seconds = [summary[f"harvest_{kind}_share"] * 3600 for kind in ("killed", "idle")]
    assert (summary["harvest_tasks_done"], *seconds) == approx(expected)


@pytest.mark.parametrize("policy", ["fcfs", "easy", "conservative"])
def test_the_plan_of_each_policy_spares_the_kills(policy):
    def killed(horizon):
        settings = {"harvest_task": 60, "harvest_horizon": horizon, **EXACT}
        return counts(run(10, J(4, 150), J(10, 50), policy=policy, harvest="fill", **settings))[1]

    assert (killed(0), killed(60)) == (6, 0)


def test_idle_nodes_go_first_then_the_youngest_task_which_runs_again_from_zero():
    settings = {"harvest_task": 100, "harvest_period": 10, "harvest_bag": 3, **EXACT}
    result = run(4, J(2, 12, submit=25), harvest=1, **settings)
    rows = tasks(result)[["job_id", "attempt", "starting_time", "finish_time"]]
    assert rows.values.tolist() == [
        ["task-1", 1, 0, 100],
        ["task-2", 1, 10, 110],
        ["task-3", 1, 20, 25],
        ["task-3", 2, 37, 137],
    ]
    summary = result.summary
    assert (summary["harvest_makespan"], summary["harvest_tasks_left"]) == (137, 0)
    assert (summary["jobs"], summary["killed"], summary["makespan"]) == (1, 0, 12)


def test_tasks_take_the_highest_nodes_of_any_pool():
    pool = NodePool()
    pool.add((0, 2, 4, 5, 7, 10))
    assert [str(NodeSet.from_bounds(pool.take_highest(n))) for n in (1, 4, 1)] == [
        "9",
        "1 4 7-8",
        "0",
    ]
    assert (pool.count, len(pool.nodes)) == (0, 0)
    pool.add((0, 10))
    pool.remove((0, 1, 3, 5, 9, 10))
    pool.remove((1, 3))
    assert (pool.count, str(pool.nodes)) == (4, "5-8")


class IdleTime(Agent):
    """Integrates the nodes that the cluster itself holds to be in no use."""

    seconds = time = idle = 0

    def after_policy(self, cluster, decided):
        self.seconds += self.idle * (cluster.now - self.time)
        busy = sum(attempt.job.size for attempt in (*cluster.running, *cluster.tasks))
        self.time, self.idle = cluster.now, cluster.size - busy


POLICIES = [
    {"policy": "fcfs"},
    {"policy": "easy"},
    {"policy": "conservative"},
    {"policy": "easy", "order": "wfp3", "backfill_order": "spf", "predictor": "easy++"},
    {"policy": "conservative", "predictor": "easy++", "placement": "compact"},
    {"policy": "schedulers/impatient.py"},
    {"policy": "schedulers/depth_backfilling.py"},
]
HARVESTS = [
    {"harvest": "fill", **EXACT},
    {"harvest": "tap", "harvest_write": 0},
    {"harvest": "fill-pi", "harvest_horizon": 7, "harvest_write": 0},
    {"harvest": "pi", "harvest_merge": "fill", "harvest_write": "10MB", **SERVER},
    {"harvest": "model-free", "harvest_write": "30MB", "harvest_bag": 60, **SERVER},
]
SHORT = {"harvest_task": 3, "harvest_period": 2}


@pytest.mark.parametrize("harvest", HARVESTS, ids=lambda settings: settings["harvest"])
@pytest.mark.parametrize("policy", POLICIES, ids=lambda settings: "-".join(settings.values()))
def test_random_runs_keep_their_starts_and_their_shares_add_up(policy, harvest, root, monkeypatch):
    monkeypatch.chdir(root)
    for seed in range(3):
        jobs, idle = tied_jobs(seed, gap=8, unlimited=0.1 * seed), IdleTime()
        plain = run(8, *jobs, **policy, validate=False)
        result = run(8, *jobs, **policy, **harvest, **SHORT, agents=[idle], validate=not seed)
        assert starts(result) == starts(plain)
        assert {k: result.summary[k] for k in plain.summary if k != "warnings"} == {
            k: value for k, value in plain.summary.items() if k != "warnings"
        }
        rows = result.attempts
        area = (rows["finish_time"] - rows["starting_time"]) * rows["allocated_resources"].map(
            lambda nodes: len(NodeSet(nodes))
        )
        task, done = rows["best_effort"] == 1, rows["final_state"] == State.SUCCEEDED
        parts = [area[~task].sum(), area[task & done].sum(), area[task & ~done].sum(), idle.seconds]
        assert [result.summary[key] * 8 * idle.time for key in SHARES] == approx(parts)
        assert sum(parts) == approx(8 * idle.time)
        assert counts(result)[0] == (task & done).sum() > 0
        assert sum(counts(result)) == task.sum()


FAILURES = {"failures": "exponential:400", "downtime": 6}
FEATURES = {
    "failures": FAILURES,
    "stealing": {**FAILURES, "stealing": "111"},
    "checkpoints": {**FAILURES, "checkpoint": 2, "checkpoint_cost": 0.5},
    "feedback": {"feedback": 5},
    "requests": {"requests": "speculative", "request_window": 5, "speculative_backfilling": True},
}


@pytest.mark.parametrize("feature", FEATURES)
@pytest.mark.parametrize("harvest", HARVESTS[:4:3], ids=["fill", "pi"])
def test_other_features_keep_their_schedule(feature, harvest):
    for seed in range(3):
        jobs, settings = tied_jobs(seed, gap=8), {**FEATURES[feature], "seed": seed}
        plain, result = run(8, *jobs, **settings), run(8, *jobs, **settings, **harvest, **SHORT)
        columns = ["job_id", "starting_time", "finish_time", "final_state"]
        normal = result.attempts[result.attempts["best_effort"] == 0]
        assert normal[columns].values.tolist() == plain.attempts[columns].values.tolist()
        assert counts(result)[0] > 0


def test_jobs_get_the_nodes_that_they_would_have_on_a_mixed_machine(root):
    settings = {"platform": root / "platforms/mixed-speed.xml", "placement": "fastest"}
    recipe = {"kind": "synthetic", "nodes": 32, "jobs": 30, "load": 0.4, "size": [1, 4, 12]}
    recipe["runtime"] = 100
    plain = simulate(recipe, **settings, agents=[IdleTime()])  # so that the placement is let pass
    result = simulate(recipe, **settings, harvest="fill", harvest_write=0)
    assert result.jobs.equals(plain.jobs)
    assert min(counts(result)[:2]) > 0


@pytest.mark.parametrize("shutdown", [False, True])
def test_tasks_stay_under_a_power_cap(root, shutdown):
    jobs = [J(n, run * 60, limit * 60, at * 60) for n, run, limit, at, _ in tied_jobs(0, 32, 12)]
    settings = {"platform": root / "platforms/energy.xml", "power_cap": "80%", "shutdown": shutdown}
    plain = simulate(workload(32, *jobs), **settings)
    result = simulate(
        workload(32, *jobs), **settings, harvest="fill", harvest_write=0, validate=True
    )
    assert result.tables["power"]["watts"].max() <= 0.8 * 32 * 190.738
    assert result.summary["energy_joules"] > plain.summary["energy_joules"]
    assert counts(result)[0] > 0
    assert shutdown or starts(result) == starts(
        plain
    )  # a node that a task kept awake starts sooner


def test_a_failure_kills_the_task_on_its_node(tmp_path):
    (trace := tmp_path / "failures.csv").write_text("time,node,downtime\n10,1,100\n")
    result = run(2, J(1, 200), harvest="fill", harvest_bag=1, failures=trace, **EXACT)
    assert tasks(result)[["starting_time", "finish_time"]].values.tolist() == [[0, 10], [120, 150]]


# The physical plant


def test_the_sensor_follows_the_transfers_of_a_normal_job():
    job = JobSpec("1", 0.0, 20, 1e3, Composed((Delay(2.0), Pfs(0.0, 149e6 * 3)), 1))
    history = alone(0, "2m", [job]).tables["harvest"].set_index("time")
    assert history["load"][60] == approx(5.05696, abs=5e-6)
    assert history["load"][90] == approx(5.05696 * exp(-0.5), abs=5e-6)


def test_writers_share_the_server_and_slow_a_normal_job():
    job = JobSpec("1", 0.0, 1, 1e3, Composed((Delay(30.0), Pfs(0.0, 100e6)), 1))
    result = alone(3, "35", [job], harvest_jitter=0, harvest_bag=3)
    assert list(tasks(result)["finish_time"]) == approx([30 + 400 / 149] * 3)
    assert result.summary["io_overhead"] == approx(3)


def test_the_server_has_about_the_published_gain():
    summary = alone(30, "30m", window="10m,30m").summary
    assert summary["server_load_mean"] == approx(0.00179 * 100 * 30, rel=0.05)


@pytest.mark.parametrize(
    ("controller", "reference"),
    [("pi", 2), ("pi", 3), ("pi", "75%"), ("model-free", 3), ("adaptive-pi", 3), ("pid", 3)],
)
def test_controllers_hold_the_mean_load(controller, reference):
    pole = {"harvest_pole": 0.2} if controller == "pid" else {}
    summary = alone(controller, harvest_reference=reference, **pole).summary
    assert summary["server_load_reference"] == (6 if reference == "75%" else reference)
    assert summary["server_load_mean"] == approx(summary["server_load_reference"], rel=0.1)
    assert summary["warnings"] == []


def test_p_stays_short_of_the_reference():
    assert 0.2 < alone("p").summary["server_load_mean"] < 1.5


@pytest.mark.parametrize(("outside", "most"), [(5, 0), (2, 14)])
def test_pi_backs_off_under_an_outside_load_and_comes_back(outside, most):
    history = alone(harvest_outside=(outside, "20m", "40m")).tables["harvest"].set_index("time")
    before, during, after = (history.loc[t : t + 570].mean() for t in (600, 1800, 3000))
    assert during["submitted"] <= most < 17 < min(before["submitted"], after["submitted"])
    assert [part["load"] for part in (before, during, after)] == approx(
        [3, max(outside, 3), 3], 0.1
    )


def test_a_full_machine_builds_no_backlog():
    result = alone(until="40m", jobs=[JobSpec("1", 600.0, 100, 2e3, Delay(1200.0))])
    assert result.tables["harvest"]["waiting"].max() == 0
    assert result.tables["harvest"]["submitted"].max() < 40  # a wound-up integral would ask for 100


def test_the_dynamic_reference_leaves_room_for_running_jobs():
    # 1000 MB in each 30 s, alone.
    steps = Delay(30 - 1000 / 149), Pfs(0.0, 100e6)
    job = JobSpec("1", 45.0, 10, 1e4, Composed(steps, 4))
    history = alone(until="10m", jobs=[job], harvest_reference="dynamic").tables["harvest"]
    assert list(history["reference"].iloc[[0, 2, -1]]) == approx([7.2, 7.2 - 1.79, 7.2], abs=1e-3)


def test_checkpoints_load_the_server_and_lower_the_dynamic_reference():
    settings = {"checkpoint": 60, "checkpoint_volume": "100MB", "harvest_reference": "dynamic"}
    history = alone(0, "20m", [JobSpec("1", 0.0, 10, 1e4, Delay(1200.0))], **settings)
    last = history.tables["harvest"].iloc[-1]
    assert last["reference"] == approx(7.2 - 1.79 * 30 / (60 + 1000 / 149), abs=0.05)
    assert last["load"] > 0.2


@pytest.mark.parametrize(
    "settings",
    [
        {"io": "fcfs"},
        {"io": "set-10"},
        {"io": "greedy-yield"},
        {"io": "periodic-greedy-yield"},
        {"burst_buffer": "1GB", "node_bandwidth": "1GB/s"},
    ],
    ids=lambda settings: next(iter(settings.values())),
)
def test_it_runs_under_each_way_of_sharing_the_server(settings):
    jobs = [JobSpec(str(n), 0.0, 8, 1e4, Composed((Delay(50.0), Pfs(0.0, 5e7)), 5)) for n in (1, 2)]
    summary = alone(until="10m", jobs=jobs, validate=True, **settings).summary
    assert summary["harvest_tasks_done"] > 100
    assert summary["io_bytes_written"] == approx(2 * 8 * 5 * 5e7)


# Ends, windows and records


def test_an_endless_bag_stops_with_the_last_job_or_at_its_stated_end():
    def ends(until):
        result = run(2, J(1, 100), harvest="fill", harvest_until=until, **EXACT)
        return result.summary["harvest_window_end"], tasks(result)["finish_time"].max()

    assert [ends(until) for until in (None, 50, 200)] == [(100, 100), (50, 50), (200, 200)]


def test_a_bag_that_cannot_be_emptied_is_given_up():
    summary = run(2, J(1, 10), harvest="pi", harvest_bag=5, harvest_outside=6, **SERVER).summary
    assert summary["harvest_tasks_left"] > 0
    assert summary["harvest_makespan"] is None
    assert "The bag was given up" in " ".join(summary["warnings"])


def test_a_window_cuts_the_shares():
    summary = run(2, J(1, 100), harvest="fill", window=(45, 75), **EXACT).summary
    assert [summary[key] for key in SHARES] == [0.5, 0.5, 0, 0]
    assert summary["harvest_tasks_done"] == 1


def test_periods_fall_on_round_times():
    result = run(2, J(1, 32), harvest="fill", harvest_period=0.7, **EXACT)
    assert result.tables["harvest"]["time"][45] == 31.5


def test_speed_shortens_tasks_too():
    result = run(2, J(1, 100), harvest=1, harvest_bag=1, speed=2, **EXACT)
    assert result.summary["harvest_makespan"] == 15


def test_totals_and_a_thinned_history_change_no_figure(monkeypatch):
    whole = alone(until="45m")
    monkeypatch.setattr(harvest_accounts, "MAX_ROWS", 16)
    thin = alone(until="45m", harvest_trace=0)
    assert thin.summary == {**whole.summary, "harvest_trace_end": 0}
    assert tasks(thin).empty
    history, rows = whole.tables["harvest"], thin.tables["harvest"]
    assert list(rows["load"]) == list(history["load"][::8])
    assert list(rows["submitted"]) == approx(
        history["submitted"].groupby(history.index // 8).mean().tolist()
    )


def test_the_seed_decides_the_jitter():
    loads = [alone(until="5m", seed=seed).summary["server_load_mean"] for seed in (1, 1, 2)]
    assert loads[0] == loads[1] != loads[2]


# Controllers of the user's, and bad input


def test_a_controller_from_a_file_a_class_or_an_object(tmp_path):
    (path := tmp_path / "two.py").write_text(
        "from noctule.theory.control import Controller\n"
        "class Two(Controller):\n"
        "    def step(self, reading):\n"
        "        return 2\n"
    )
    assert counts(alone(path, "5m")) == counts(alone(Constant(2), "5m")) == counts(alone(2, "5m"))
    shared = Pid(Gains(2, 1))
    assert alone(shared, "5m").summary == alone(shared, "5m").summary

    class Mute(Controller):
        def step(self, reading):
            pass

    with pytest.raises(DecisionError, match=r"Mute\.step returned None"):
        alone(Mute)
    path.write_text("x = 1\n")
    with pytest.raises(InputError, match="holds no controller"):
        alone(path)


@pytest.mark.parametrize(
    ("settings", "warning"),
    [
        ({"harvest_gains": "30,20"}, "Kp = 30, Ki = 20 are unstable for a plant of gain 0.179:"),
        ({"harvest_task": "5m"}, "whose tasks write 10 periods late"),
        ({"harvest_gains": (2.2, 1.5), "harvest_plant": 1.5}, "unstable for a plant of gain 1.5"),
        ({"harvest": "model-free", "harvest_write": "1GB"}, "alpha = 0.01, K = 0.1 are unstable"),
        ({"pfs_bandwidth": "100GB/s"}, "under the reference of 3"),
        ({"harvest": 0}, "No best-effort task ran"),
    ],
)
def test_warnings(settings, warning):
    assert warning in " ".join(alone(until=60, **settings).summary["warnings"])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"harvest_reference": 8}, "a load of 8 is never reached"),
        ({"harvest_reference": "120%"}, "a load of 9.6 is never reached"),
        ({"harvest_reference": 0}, "is no reference"),
        ({"harvest": "pii"}, "Did you mean pi"),
        ({"harvest": -1}, "from 0 up"),
        ({"harvest": None}, "has no effect without --harvest"),
        ({"harvest_write": 0, "pfs_bandwidth": None}, "tasks that write nothing"),
        ({"harvest": "p", "harvest_settling": 10}, "settles in 8 periods by itself"),
        ({"harvest_horizon": 60}, "add --harvest-merge fill"),
        ({"harvest": "tap", "harvest_settling": 5}, "--harvest-settling tunes p, pi"),
        ({"harvest_gains": "2,1", "harvest_settling": 5}, "in place of --harvest-gains"),
        ({"harvest_gains": "2,2,1,5"}, "pi takes KP,KI, with decimal points"),
        ({"harvest_overshoot": 25}, "write it as 0.25 or 25%"),
        ({"harvest_outside": "5,40m,20m"}, "does not end after it starts"),
        ({"harvest_period": "1ms", "until": "1d"}, "past the limit"),
        ({"harvest_bag": 10**12}, "past the limit"),
        ({"io": "persched"}, "--io persched plans only"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(InputError, match=message):
        alone(**settings)


def test_off_lets_a_grid_hold_a_plain_run():
    assert "harvest_tasks_done" not in run(2, J(1, 5), harvest="off").summary


@pytest.mark.parametrize(
    "settings",
    [
        HARVESTS[0],
        {**HARVESTS[3], "policy": "conservative"},
        {"harvest": "tap", "harvest_write": "10MB", "harvest_until": 150, **SERVER, **FAILURES},
        {"harvest": "pi", "harvest_write": "10MB", "io_pressure": 0.05, "feedback": 5, **SERVER},
    ],
    ids=["delays", "writes", "failures", "io"],
)
def test_real_batsim_gives_the_same_run(real_batsim, settings):
    jobs, settings = tied_jobs(1, gap=8), {**settings, **SHORT}
    embedded, real = run(8, *jobs, **settings), run(8, *jobs, **settings, backend="batsim")
    assert starts(real) == starts(embedded)
    assert counts(real) == counts(embedded)
    assert min(counts(real)[:2]) > 0
    assert real.attempts.equals(embedded.attempts)
    assert real.tables["harvest"].equals(embedded.tables["harvest"])


def test_integral_controllers_pass_the_reference_in_the_published_order():
    def above(harvest, **settings):
        runs = (alone(harvest, seed=seed, io_trace=0, **settings) for seed in range(3))
        return sum(result.summary["server_load_above"] for result in runs) / 3

    banded = [above("integral", harvest_gains=k, harvest_dead_band=1) for k in (1, 0.5)]
    assert above("tap") > above("integral") > banded[0] > banded[1]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"harvest": "pi", "harvest_dead_band": 1}, "is for the controller integral"),
        ({"harvest": "integral", "harvest_gains": 0}, "K must be above 0"),
        ({"harvest": "integral", "harvest_gains": "1,2"}, "integral takes K"),
    ],
)
def test_bad_settings_of_the_integral_controller(settings, message):
    with pytest.raises(InputError, match=message):
        alone(**settings)
