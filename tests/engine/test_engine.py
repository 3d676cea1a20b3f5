"""The engine under a policy: cases worked by hand, and what users of other simulators have met."""

import json
from math import inf, isfinite

import pytest
from pytest import approx

from noctule import InputError, JobSpec, NodeSet, Workload, simulate
from noctule.engine.sharing import Resource, Sharing, Task
from noctule.engine.simulator import Engine
from noctule.formats.simgrid import parse_platform
from noctule.generators.platforms import PowerStates, platform_xml
from noctule.model.profiles import Composed, Delay, Foreign, Homogeneous, Parallel, Pfs, Staging


def platform(nodes, **facts):
    return parse_platform(platform_xml(nodes, **facts))


def jobs(*described, nodes=None):
    """Each is (size, profile), and is submitted at 0 with no limit."""
    specs = [JobSpec(str(i), 0, size, inf, profile) for i, (size, profile) in enumerate(described)]
    return Workload(specs, nodes)


def ends(workload, **settings):
    return list(simulate(workload, **settings).jobs.sort_values("job_id").finish_time)


@pytest.mark.parametrize("profile", [Homogeneous(2e9), Parallel((2e9, 2e9), (0,) * 4)])
def test_mixed_speeds(profile):
    assert ends(jobs((2, profile)), platform=platform([(1, 1e9), (1, 2e9)])) == [2]


@pytest.mark.parametrize(
    "profile", [{"type": "parallel", "cpu": [0, 0], "com": [0] * 4}, {"type": "delay", "delay": 0}]
)
def test_no_work(profile, tmp_path):
    described = [{"id": i, "subtime": 3, "res": 2, "walltime": 9, "profile": "p"} for i in (1, 2)]
    path = tmp_path / "w.json"
    path.write_text(json.dumps({"nb_res": 2, "jobs": described, "profiles": {"p": profile}}))
    run = simulate(path)
    assert list(run.jobs.finish_time) == [3, 3]
    assert set(run.jobs.final_state) == {"COMPLETED_SUCCESSFULLY"}
    assert run.summary["mean_bounded_slowdown"] == 1
    assert all(isfinite(value) for value in run.summary.values() if isinstance(value, float))


def test_energy_of_a_shared_host_is_counted_once():
    engine, ended = Engine(platform(1, power=PowerStates(100, 200)), energy=True), []
    for name in "ab":
        engine.start(name, Homogeneous(5e9), NodeSet("0"), inf, ended.append)
    while engine.advance():
        pass
    assert [(run.end, run.energy) for run in ended] == [(10, 1000), (10, 1000)]
    assert engine.hosts.meter.total() == 2000


def test_a_run_accounts_for_busy_and_idle_hosts():
    """Two hosts compute for 10 s and then wait for 5 s, beside a third that is idle."""
    workload = jobs((2, Composed((Homogeneous(1e10), Delay(5)))))
    run = simulate(workload, platform=platform(3, power=PowerStates(100, 200)))
    assert list(run.jobs.consumed_energy) == [2 * (200 * 10 + 100 * 5)]
    assert run.summary["energy_joules"] == 5000 + 100 * 15


@pytest.mark.parametrize("backend", ["embedded", "batsim"])
@pytest.mark.parametrize("policy", ["fcfs", "easy", "conservative"])
def test_jobs_share_a_store_equally_whatever_their_size(policy, backend, tmp_path, request):
    """Each gets 1 GB/s until the first has written its 4 GB; the second has 4 GB left at 2 GB/s."""
    if backend == "batsim":
        request.getfixturevalue("real_batsim")
    path = tmp_path / "p.xml"
    path.write_text(platform_xml(6, stores=["disk", "ssd", "tape"], pfs_bandwidth=2e9))
    workload = jobs((1, Pfs(0, 4e9)), (4, Pfs(0, 2e9)), (1, Staging(1e10, "cold", "ssd")))
    settings = {"platform": path, "policy": policy, "backend": backend}
    assert ends(workload, storage="pfs=disk,cold=tape", **settings) == approx([4, 6, 5], abs=1e-5)
    with pytest.raises(InputError, match=r"its stores are disk, ssd, tape\. Name one with"):
        simulate(workload, **settings)


def test_a_generated_platform_has_a_store_for_each_label():
    """At 100 GB/s each: the second and the third job share one of them."""
    moves = [(1, Staging(1e11, *labels)) for labels in ("ab", "cd", "de")]
    assert ends(jobs(*moves, nodes=3)) == approx([1, 2, 2])


def test_a_trace_is_left_to_batsim():
    with pytest.raises(InputError, match=r"job '0': .*'smpi'.*--backend batsim"):
        simulate(jobs((1, Composed((Delay(1), Foreign("smpi", "{}")))), nodes=1))


def test_a_change_solves_only_the_tasks_that_are_connected_to_it():
    sharing, (a, b, c) = Sharing(), (Resource(12.0) for _ in range(3))
    on_a, on_both, on_c = Task([(a, 1)]), Task([(a, 1), (b, 1)]), Task([(c, 1)])
    for task in on_a, on_both, on_c:
        sharing.add(task)
    assert [task.x for task in sharing.solve()] == [6, 6, 12]
    sharing.add(on_b := Task([(b, 3)]))
    assert set(sharing.solve()) == {on_a, on_both, on_b}
    sharing.remove(on_both)
    assert {task: task.x for task in sharing.solve()} == {on_a: 12, on_b: 4}
