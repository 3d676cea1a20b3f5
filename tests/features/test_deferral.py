"""Non-urgent jobs: the published rules against their check values, and our own."""

import gzip
from random import Random

import numpy as np
import pytest
from pytest import approx

from noctule import InputError, Policy, Simulation, simulate
from noctule.features.carbon import rules
from noctule.features.carbon.settings import RULES
from noctule.generators import platform_xml
from noctule.generators.platforms import PowerStates
from tests.features.carbon_runs import H, hourly, public_series
from tests.features.energy_runs import machine, play, random_load, run, times
from tests.tools import J, workload

HOURS = [50, 40, 90, 10, 90, 20, 25, 90, 90, *[95] * 8, *[99] * 23]


def hours(result):
    return [[(start / H, end / H) for start, end in job] for job in times(result)]


@pytest.fixture
def exact(tmp_path):
    return {"carbon": hourly(tmp_path, HOURS), "forecast": "exact"}


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("lowest-slot", [(3, 5)]),
        ("lowest-window", [(5, 7)]),
        ("carbon-time", [(5, 7)]),
        ("interruptible", [(3, 4), (5, 6)]),
        ("threshold", [(0, 2)]),
        ("planned", [(5, 7)]),
    ],
)
def test_one_job_by_hand(exact, rule, expected):
    result = run(1, J(1, 2 * H), defer=rule, slack="6h", **exact)
    assert hours(result) == [expected]
    assert result.summary["missed_deadlines"] == result.summary["timed_out"] == 0
    assert result.summary["mean_wait"] >= expected[0][0] * H


def test_carbon_time_takes_a_smaller_saving_sooner(tmp_path):
    series = {"carbon": hourly(tmp_path, [100, 50, 99, 99, 99, 10, 99]), "forecast": "exact"}
    assert hours(run(1, J(1, H), defer="carbon-time", slack="5h", **series)) == [[(1, 2)]]


def test_threshold_runs_on_once_its_slack_is_spent(tmp_path):
    series = {"carbon": hourly(tmp_path, [90, 10, *[90] * 10, *[10] * 20]), "forecast": "exact"}
    assert hours(run(1, J(1, 3 * H), defer="threshold", slack="3h", **series)) == [[(1, 2), (4, 6)]]


def test_a_pause_costs_a_checkpoint_and_a_recovery(exact):
    saving = {"checkpoint": "1d", "checkpoint_cost": 60, "recovery_cost": 30}
    result = run(1, J(1, 2 * H), defer="interruptible", slack="6h", **saving, **exact)
    assert times(result) == [[(3 * H, 4 * H + 60), (5 * H, 6 * H + 30)]]


@pytest.mark.parametrize("seed", range(5))
def test_rules_against_brute_force(seed):
    draw = Random(seed)
    values, length = [draw.randrange(-20, 99) for _ in range(12)], draw.randint(1, 30)
    outlook = rules.Outlook(range(0, 120, 10), values, 120)
    fine = np.repeat(values, 10)
    costs = np.array([fine[at : at + length].sum() for at in range(86)])
    assert rules.lowest_window(outlook, 85, length) == costs.argmin()
    rate = (costs[0] - costs) / (np.arange(86) + length)
    assert rules.carbon_time(outlook, 85, length) == rate.argmax()
    assert interrupted(np.array(values), 0, 12, length / 10) == approx(
        np.sort(fine)[:length].sum() / 10
    )


def interrupted(forecast, first, last, left, truth=None):
    """What a job pays that follows `cheapest_stretch` from one stretch to the next."""
    truth = rules.Outlook(
        range(first, last), (forecast if truth is None else truth)[first:last], last
    )
    now, paid = first, 0.0
    while left > 1e-9:
        edges = [now, *range(int(now) + 1, last)]
        now, end = rules.cheapest_stretch(
            rules.Outlook(edges, forecast[int(now) : last], last), left
        )
        ran = min(end - now, left)
        paid, now, left = paid + ran * truth.means(now, ran), now + ran, left - ran
    return paid


def training_jobs():
    """Wait Awhile's jobs as (arrival, length), in half-hours from 2020-01-01."""
    draw = np.random.default_rng(0)
    days = [day for day in range(366) if (day + 2) % 7 < 5]
    counts = draw.multinomial(3387, [1 / len(days)] * len(days))
    slots = [np.sort(draw.choice(range(18, 34), count)) for count in counts]
    arrivals = [day * 48 + int(slot) for day, own in zip(days, slots, strict=True) for slot in own]
    return list(zip(arrivals, draw.choice(range(8, 180), 3387).tolist(), strict=True))


def next_workday(end):
    day, slot = divmod(end, 48)
    if (weekday := (day + 2) % 7) == 5:
        return (day + 2) * 48 + 18
    if weekday == 6 or slot > 34:
        return (day + 1) * 48 + 18
    return max(day * 48 + 18, end)


def twice_a_week(end):
    mornings = (day * 48 + 18 for day in range(end // 48, 999) if (day + 2) % 7 in (0, 3))
    return next(morning for morning in mornings if morning >= end)


def saved(truth, forecast, due):
    """In %, by lowest window and by interruptible. The slots are chosen by the rules' own code."""
    base = window = paused = 0.0
    for arrival, length in training_jobs():
        last = due(arrival + length) + 1
        outlook = rules.Outlook(range(arrival, last), forecast[arrival:last], last)
        start = int(rules.lowest_window(outlook, last - length, length))
        base += truth[arrival : arrival + length].sum()
        window += truth[start : start + length].sum()
        paused += truth[arrival:last] @ rules.cheapest_use(outlook, length)
    return 100 - 100 * window / base, 100 - 100 * paused / base


@pytest.mark.parametrize(
    ("country", "published", "workday", "twice"),
    [
        ("de", (5.91, 7.93), (6.06, 8.29), (14.25, 18.61)),
        ("gb", (6.56, 9.03), (6.77, 9.42), (14.93, 20.17)),
        ("fr", (4.77, 5.92), (4.93, 6.36), (11.29, 13.99)),
    ],
)
def test_wait_awhiles_training_jobs(public_data, country, published, workday, twice):
    jobs = training_jobs()
    assert (jobs[:3], sum(n for _, n in jobs)) == ([(19, 106), (21, 101), (23, 69)], 311_252)
    series = public_series(public_data, f"{country}_2020")
    truth = np.array([series.at(slot * 1800) for slot in range(375 * 48)])
    assert saved(truth, truth, next_workday) == approx(workday, abs=0.01)
    assert saved(truth, truth, twice_a_week) == approx(twice, abs=0.01)
    error = np.random.default_rng(1).normal(0, 0.05 * truth.mean(), len(truth))
    assert saved(truth, truth + error, next_workday) == approx(published, abs=0.3)


@pytest.mark.parametrize(
    ("rule", "slack", "mean"),
    [
        (None, None, 22.028),
        ("lowest-window", "12h", 16.807),
        ("interruptible", "12h", 16.587),
        ("lowest-window", "24h", 11.882),
        ("interruptible", "24h", 11.654),
    ],
)
def test_prices_for_a_daily_job(public_data, tmp_path, rule, slack, mean):
    """The check counts rows as hours, though the file lacks one."""
    rows = gzip.decompress((public_data / "carbon/de_prices_2020.csv.gz").read_bytes()).split()[1:]
    path = hourly(tmp_path, [float(row.split(b",")[1]) for row in rows if b"," in row], "price")
    jobs = [J(1, 4 * H, submit=(9 + 24 * day) * H) for day in range(272)]
    result = run(4, *jobs, price=path, defer=rule, slack=slack, forecast="exact", validate=False)
    assert result.summary["work_energy_price"] == approx(mean, abs=1e-3)


def test_kth_under_lowest_window(public_data, kth, tmp_path):
    """The check counts rows as half-hours, though from 31 October they are quarters."""
    rows = gzip.decompress((public_data / "carbon/gb_2020.csv.gz").read_bytes()).splitlines()
    path = hourly(tmp_path, [float(row.split(b",")[1]) for row in rows[1 + 12 * 48 :]], step=1800)
    (xml := tmp_path / "kth.xml").write_text(platform_xml(100, power=PowerStates()))
    summary = simulate(
        kth, platform=xml, carbon=path, forecast="exact", defer="lowest-window", slack="24h"
    ).summary
    assert summary["work_carbon_intensity"] == approx(197.85, rel=0.005)
    assert summary["mean_wait"] / H == approx(16.62, rel=0.02)


def table(folder, *rows):
    (path := folder / "jobs.csv").write_text(
        "\n".join(["submit,nodes,runtime,walltime,deadline", *rows])
    )
    return path


@pytest.mark.parametrize("rule", ["lowest-window", "planned"])
def test_urgent_jobs_come_first(tmp_path, exact, rule):
    log = table(tmp_path, "0,1,1h,1h,9h", "2h,1,1h,1h,", "2.5h,1,1h,1h,")
    result = simulate(log, platform=machine(1), defer=rule, validate=True, **exact)
    assert hours(result) == [[(5, 6) if rule == "planned" else (4, 5)], [(2, 3)], [(3, 4)]]
    assert (result.summary["mean_urgent_wait"], result.summary["non_urgent_jobs"]) == (900, 1)


def test_an_urgent_job_overtakes_one_that_was_released(tmp_path, exact):
    log = table(tmp_path, "0,1,1h,1h,9h", "2h,1,2h,2h,", "3.5h,1,1h,1h,")
    result = simulate(log, platform=machine(1), defer="lowest-slot", validate=True, **exact)
    assert hours(result) == [[(5, 6)], [(2, 4)], [(4, 5)]]


def test_deadlines_may_be_dates_and_move_with_their_jobs(tmp_path):
    day = "2020-03-01"
    exact = {"carbon": hourly(tmp_path, [0] * 10 + list(HOURS)), "forecast": "exact"}
    log = table(tmp_path, f"{day} 00:00,1,1h,1h,", f"{day} 10:00,1,1h,1h,{day} 12:00")
    result = simulate(log, platform=machine(1), since="10h", defer="lowest-window", **exact)
    assert (hours(result), list(result.jobs["due_time"])) == ([[(1, 2)]], [2 * H])


def test_missed_deadlines_are_counted_with_no_rule(tmp_path):
    log = table(tmp_path, "0,1,1h,1h,1h", "0,1,1h,1h,90m")
    assert simulate(log, nodes=1).summary["missed_deadlines"] == 1


@pytest.mark.parametrize(("header", "cell"), [("", "4"), (" (min)", "240"), ("", "240m")])
def test_a_bare_deadline_has_the_unit_of_the_submissions(tmp_path, header, cell):
    log = tmp_path / "log.csv"
    log.write_text(f"submit (h),nodes,runtime,deadline{header}\n0,1,2h,\n1,1,1h,{cell}")
    result = simulate(log, nodes=1)
    assert (result.jobs["due_time"].max(), result.summary["missed_deadlines"]) == (4 * H, 0)


def test_a_deadline_that_cannot_be_read_is_refused(tmp_path, exact):
    with pytest.raises(InputError, match="its deadline 'soon' cannot be placed"):
        simulate(table(tmp_path, "0,1,1h,1h,soon"), platform=machine(1), defer="planned", **exact)


def test_slack_begins_when_the_workload_lets_the_job_go(tmp_path, exact):
    (log := tmp_path / "log.csv").write_text("submit,nodes,runtime,walltime,eligible\n0,1,1h,1h,4h")
    result = simulate(log, platform=machine(1), defer="lowest-slot", slack="1h", **exact)
    assert (hours(result), result.summary["mean_wait"]) == ([[(5, 6)]], H)


class Greedy(Policy):
    def decide(self, cluster):
        for job in cluster.waiting:
            if cluster.fits(job):
                cluster.start(job)


@pytest.mark.parametrize("policy", ["easy", "fcfs", "conservative", Greedy])
def test_planned_spreads_the_jobs_that_would_crowd(exact, policy):
    settings = {"slack": "7h", "policy": policy, **exact}
    crowded = run(2, *[J(2, H)] * 3, defer="lowest-window", **settings)
    planned = run(2, *[J(2, H)] * 3, defer="planned", **settings)
    assert sorted(hours(crowded)) == [[(3, 4)], [(4, 5)], [(5, 6)]]
    assert hours(planned) == [[(3, 4)], [(5, 6)], [(6, 7)]]


@pytest.mark.parametrize("policy", ["easy", "fcfs", "conservative", Greedy])
def test_a_last_chance_is_kept_from_urgent_jobs(tmp_path, exact, policy):
    log = table(tmp_path, "0,1,1h,1h,", "0,2,1h,1h,2h", "0.5h,1,2h,2h,")
    result = simulate(
        log, platform=machine(2), defer="planned", policy=policy, validate=True, **exact
    )
    assert hours(result) == [[(0, 1)], [(1, 2)], [(2, 4)]]


def test_planned_starts_on_time_under_shutdown(exact):
    result = run(4, J(3, H), defer="planned", slack="6h", shutdown=True, **exact)
    assert hours(result) == [[(3, 4)]]


def test_a_forecast_and_a_fork_know_the_deferred_start(exact):
    load = workload(1, J(1, H), J(1, H, submit=H))
    sim = Simulation(load, platform=machine(1), defer="planned", slack="6h", **exact)
    sim.run_until("2h")
    assert sorted(sim.cluster.forecast().values()) == [3 * H, 5 * H]
    assert times(sim.fork().finish()) == times(sim.finish())


OTHERS = (
    {"policy": "conservative", "shutdown": True},
    {"predictor": "easy++", "slack_share": 0.5, "forecast": "exact"},
    {"failures": "exponential:2000", "downtime": 5, "checkpoint": 9, "checkpoint_cost": 1},
    {"power_cap": "85%", "shutdown": True, "policy": "fcfs"},
)


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("seed", range(len(OTHERS)))
def test_every_job_does_its_work_beside_other_features(tmp_path, rule, seed):
    draw, load, other = Random(seed), random_load(seed), OTHERS[seed]
    path = hourly(tmp_path, [draw.randrange(99) for _ in range(23)], step=11)
    result = play(load, carbon=path, repeat_series=True, defer=rule, slack=200, **other)
    plain = play(load, **{k: v for k, v in other.items() if k not in ("slack_share", "forecast")})
    assert list(result.jobs["final_state"]) == list(plain.jobs["final_state"])
    assert result.jobs["carbon_grams"].sum() == approx(result.summary["work_carbon_grams"])
