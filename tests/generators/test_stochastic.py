import numpy as np
import pytest
from pytest import approx
from scipy import stats

from noctule.formats.batsim_workload import read_batsim_workload, write_batsim_workload
from noctule.formats.recipe import read_recipe
from noctule.generators.recipes import generate
from noctule.model.errors import InputError
from noctule.model.units import WEEK

NORMAL = {"name": "a", "runtime": {"law": "norm", "loc": 800, "scale": 200}, "limit": 1000}


def draw(*applications, seed=0, **keys):
    recipe = {"kind": "stochastic", "nodes": 8, "duration": "1w", "load": 0.8}
    return generate(recipe | {"applications": list(applications)} | keys, seed)


def test_jobs_and_past_runs_follow_the_cut_law_and_are_drawn_apart():
    jobs = draw(NORMAL).jobs
    runtimes, past = [job.runtime for job in jobs], jobs[0].extra["past_runs"]
    for sample in (runtimes, past):
        assert stats.kstest(sample, stats.truncnorm(-4, 1, 800, 200).cdf).pvalue > 0.01
    assert abs(np.corrcoef(runtimes[:500], past)[0, 1]) < 0.15
    assert {(job.walltime, job.application) for job in jobs} == {(1000, "a")}


def test_the_load_and_the_weights_are_met():
    other = {"name": "b", "runtime": 50, "limit": 50, "size": [2, 6], "weight": 3}
    jobs = draw(NORMAL, other).jobs
    assert sum(job.size * job.runtime for job in jobs) / (8 * WEEK) == approx(0.8, rel=0.02)
    assert np.mean([job.application == "b" for job in jobs]) == approx(0.75, abs=0.01)


def test_a_shift_changes_later_jobs_and_not_the_past_runs():
    jobs = draw({"name": "a", "runtime": 1000, "shifts_to": 3000, "limit": "1h"}).jobs
    assert {(job.submit > WEEK / 2, job.runtime) for job in jobs} == {(False, 1000), (True, 3000)}
    assert set(jobs[0].extra["past_runs"]) == {1000}


def test_a_chain_survives_batsim_json(root, tmp_path):
    workload = generate(read_recipe(root / "workloads/slant.toml")[0])
    assert np.mean([job.runtime for job in workload.jobs]) == approx(7157, rel=0.03)
    write_batsim_workload(workload, tmp_path / "w.json")
    first = read_batsim_workload(tmp_path / "w.json").jobs[0]
    assert (first.application, first.extra) == ("slant", workload.jobs[0].extra)
    assert first.extra["tasks"][4] == [3050, 263, 50]


def test_tasks_of_ones_own():
    jobs = draw({"name": "a", "tasks": [["10m", 0, 1], ["1h", 0, 8]], "limit": "2h"}).jobs
    assert {job.runtime for job in jobs} == {4200}


@pytest.mark.parametrize(
    ("applications", "keys", "message"),
    [
        ([], {}, "one application or more"),
        ([NORMAL, NORMAL], {}, "name of its own"),
        ([{"name": "a", "limit": 5}], {}, r"applications\[1\].*runtime or tasks"),
        ([{"name": "a", "limit": 5, "tasks": [[1, 2]]}], {}, "list of tasks"),
        ([NORMAL | {"limit": 1}], {}, "lies between 0 and 1"),
        ([NORMAL], {"duration": "900y"}, "change its duration"),
    ],
)
def test_bad_recipes(applications, keys, message):
    with pytest.raises(InputError, match=message):
        draw(*applications, **keys)
