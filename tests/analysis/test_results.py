"""Reading a run's folder, and comparing runs."""

import pytest

from noctule import InputError, simulate
from noctule.analysis import compare, load_results
from noctule.analysis.cautions import cautions
from noctule.charts.loading import load_all


def warnings(sources):
    loaded = load_all(sources)
    return "\n".join(cautions(loaded, compare(loaded), None))


def drop_last_line(path):
    path.write_text("".join(path.read_text().splitlines(keepends=True)[:-1]))


@pytest.mark.parametrize(
    ("file", "words"),
    [("jobs.csv", "jobs.csv, line 5: ends after 4 jobs"), ("summary.json", "is damaged")],
)
def test_a_folder_that_lost_a_line_is_refused(runs, tmp_path, file, words):
    drop_last_line(runs["easy"].save(tmp_path / "run") / file)
    with pytest.raises(InputError, match=words):
        load_results(tmp_path / "run")


def test_a_runs_jobs_without_their_earlier_attempts_are_refused(runs, tmp_path):
    runs["easy"].jobs.assign(attempts=2).to_csv(tmp_path / "jobs.csv", index=False)
    with pytest.raises(InputError, match="give the run's whole folder"):
        load_results(tmp_path)


def test_a_run_keeps_its_own_size_and_says_so(runs, tmp_path):
    results = load_results(runs["easy"].save(tmp_path / "run"), nodes=9)
    assert results.nodes == 4
    assert "--nodes 9 does not apply" in results.warnings[0]


def test_runs_are_told_apart_by_policy_or_by_parent_folder(runs, tmp_path):
    assert list(compare(list(runs.values())).index) == ["Fcfs", "Easy"]
    folders = [run.save(tmp_path / name / "out") for name, run in runs.items()]
    assert list(compare(folders).index) == ["fcfs/out", "easy/out"]


def test_a_comparison_keeps_the_window_and_tau_that_the_runs_had(schedule):
    run = schedule(1, [(0, 1, 600), (1, 1, 1), (700, 1, 1)], tau="1m", window="0,10m")
    assert run.summary["mean_bounded_slowdown"] == (1 + 10) / 2
    assert compare(run)["mean_bounded_slowdown"].tolist() == [5.5]
    assert compare(run, tau=300)["mean_bounded_slowdown"].tolist() == [1.5]


def test_metrics_that_disagree_are_pointed_out(schedule):
    rows = [(0, 1, 400), (0, 1, 200), (0, 1, 200), (0, 1, 100), (0, 1, 100)]
    text = warnings({order: schedule(2, rows, order=order) for order in ("lpf", "spf")})
    assert "spf beats lpf on mean bounded slowdown" in text
    assert "lpf beats spf on area-weighted response" in text
    assert "Variances compare only at equal utilization" in text


def test_a_light_load_and_unlike_inputs_are_pointed_out(schedule):
    rows = [(0, 1, 10), (20, 1, 10)]
    assert "too low to tell policies apart" in warnings([schedule(4, rows), schedule(4, rows)])
    text = warnings([schedule(4, rows), schedule(2, rows[:1])])
    assert "The machines differ (2, 4 nodes)" in text
    assert "The runs completed different jobs" in text


def test_a_starved_job_is_named_with_its_run(schedule):
    rows = [(0, 1, 9000), (1, 2, 20000), *((4000 * k, 1, 7000) for k in range(1, 99))]
    text = warnings({order: schedule(2, rows, order=order) for order in ("fcfs", "sqf")})
    assert "\nsqf: 1 job starved. Job 2, of size 2" in f"\n{text}"


def test_sound_runs_draw_no_warning(schedule):
    rows = [(0, 1, 10)] * 4
    assert warnings([schedule(2, rows), schedule(2, rows, policy="fcfs")]) == ""


def test_jobs_that_waited_for_io_are_pointed_out(root):
    run = simulate(root / "workloads" / "io-three-jobs.json", io="fcfs")
    assert "That time counts as run time" in warnings([run])
