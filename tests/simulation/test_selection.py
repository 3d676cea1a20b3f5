from math import inf

import pytest

from noctule import Busy, InputError, JobSpec, Workload, simulate
from noctule.simulation.workloads import read_workload

DAY, WEEK = 86400, 604800
LOG = Workload(
    [
        JobSpec("1", 0, 16, inf, Busy(100), "a", 1, partition="small"),
        JobSpec("2", DAY, 17, 50, Busy(40), "b", 2, partition="large"),
        JobSpec("3", 2 * DAY, 1, inf, Busy(9000), "a", 3, partition="small"),
    ],
    nodes=64,
    start_epoch=1_704_067_200,  # 1 January 2024
)


def field(name, **settings):
    return [getattr(job, name) for job in read_workload(LOG, **settings).jobs]


@pytest.mark.parametrize(
    "period", [{"since": "1d", "until": "2d"}, {"since": "2024-01-02", "until": "3 Jan 2024"}]
)
def test_a_period_is_half_open_and_begins_at_time_zero(period):
    workload = read_workload(LOG, **period)
    assert [(job.id, job.submit) for job in workload.jobs] == [("2", 0)]
    assert workload.dropped == {"submitted outside the period": 2}
    assert workload.start_epoch == LOG.start_epoch + DAY


def test_a_partition_does_not_inherit_the_whole_machine():
    assert field("id", partition="small") == ["1", "3"]
    assert simulate(LOG, partition="small").summary["nodes"] == 16  # its own recorded peak


def test_processors_become_nodes():
    run = simulate(LOG, cores_per_node=16)
    assert run.jobs["requested_number_of_resources"].tolist() == [1, 2, 1]
    assert run.summary["nodes"] == 4
    assert run.summary["changed"] == {"size rounded up to whole nodes": 2}


def test_missing_limits_are_filled_in_and_kill_nobody():
    assert field("walltime", default_limit="1h") == [3600, 50, 9000]
    assert field("walltime", default_limit="3x") == [300, 50, 27_000]
    assert [job.walltime for job in LOG.jobs] == [inf, 50, inf]


@pytest.mark.parametrize("platform", [False, True])
def test_the_load_is_scaled_for_the_machine_of_the_run(root, platform):
    machine = {"platform": root / "platforms/plain.xml"} if platform else {"nodes": 32}
    last = simulate(LOG, load=0.5, **machine).jobs["submission_time"].max()
    assert last == pytest.approx((1600 + 680 + 9000) / 32 / 0.5)


@pytest.mark.parametrize("demand", [0.5, 1.25, 3])
def test_demand_scales_the_work_over_the_same_period(root, demand):
    recipe = root / "workloads/users.toml"
    log, scaled = read_workload(recipe), read_workload(recipe, demand=demand)
    before, after = (sum(job.size * job.runtime for job in w.jobs) for w in (log, scaled))
    assert after / before == pytest.approx(demand, rel=0.01)
    assert scaled.jobs[-1].submit <= log.jobs[-1].submit
    assert len({job.id for job in scaled.jobs}) == len(scaled.jobs)
    assert len(scaled.jobs) + scaled.dropped.total() - scaled.changed.total() == len(log.jobs)
    times = {job.id: job.submit for job in log.jobs}
    assert not any((job.submit - times[job.id.split("-")[0]]) % WEEK for job in scaled.jobs)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"partition": "gpu"}, "choose among large, small"),
        ({"since": "9d"}, "no job is submitted between"),
        ({"since": "01/02/2024"}, "its day or its month first"),
        ({"default_limit": "0.5x"}, "would kill every job"),
        ({"states": "done"}, "no state 'done'"),
        ({"demand": 1e9}, "over 5,000,000 jobs"),
        ({"partitions": "small"}, "Did you mean --partition"),
    ],
)
def test_a_wrong_selection_names_its_cure(settings, message):
    with pytest.raises(InputError, match=message):
        read_workload(LOG, **settings)
