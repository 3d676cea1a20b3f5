"""Generated samples against their laws. Seeds are fixed, so a test passes or fails for good."""

import csv
import subprocess
from collections import Counter

import numpy as np
import pytest
from scipy import stats

from noctule import InputError, simulate
from noctule.features.feedback.graph import session_graph
from noctule.formats.workload_writers import write_workload
from noctule.generators.platforms import platform_xml
from noctule.simulation.workloads import read_workload

HOUR, DAY, WEEK = 3600, 86400, 604800
BASE = {"nodes": 64, "jobs": 20_000, "load": 0.8, "size": [1, 4], "runtime": "10m"}
LEVEL = 0.01


def draw(seed=0, **keys):
    return read_workload(BASE | keys, seed=seed)


def column(workload, name):
    return np.array([getattr(job, name) for job in workload.jobs])


def load_of(workload):
    work = column(workload, "size") @ column(workload, "runtime")
    return work / workload.nodes / np.ptp(column(workload, "submit"))


def fits(counts, weights):
    return (
        stats.chisquare(counts, np.sum(counts) * np.array(weights) / np.sum(weights)).pvalue > LEVEL
    )


def test_arrivals_are_poisson():
    gaps = np.diff(column(draw(resolution=1e-6), "submit"))
    assert stats.kstest(gaps, "expon", (0, 2.5 * 600 / (64 * 0.8))).pvalue > LEVEL
    assert abs(np.corrcoef(gaps[1:], gaps[:-1])[0, 1]) < 0.02


def test_arrivals_follow_the_day_and_the_week():
    hourly = [0, *range(1, 24)]
    keys = {"size": 1, "runtime": 8 * WEEK * 64 * 0.8 / 20_000, "resolution": 1e-6}
    times = column(draw(arrivals={"daily": hourly, "weekly": "3"}, **keys), "submit")[1:-1]
    hours = np.bincount((times % DAY // HOUR).astype(int))
    assert hours[0] == 0
    assert fits(hours[1:], hourly[1:])
    assert fits(np.bincount((times // DAY % 7).astype(int)), [3, 3, 3, 3, 3, 1, 1])


def test_bursts_have_a_geometric_number_of_jobs():
    times = column(draw(arrivals={"burst_jobs": 5, "burst_gap": 0}, resolution=1e-6), "submit")
    sizes = np.minimum(np.unique(times, return_counts=True)[1], 15)
    law = stats.geom(1 / 5)
    assert fits(np.bincount(sizes)[1:], [*law.pmf(range(1, 15)), law.sf(14)])


@pytest.mark.parametrize(
    ("law", "cdf"),
    [
        ({"law": "lognorm", "s": 1.2, "scale": "20m"}, stats.lognorm(1.2, scale=1200).cdf),
        (stats.weibull_min(0.7, scale=900), stats.weibull_min(0.7, scale=900).cdf),
        (
            {"law": "expon", "scale": "1h", "min": "1h", "max": "3h"},
            stats.truncexpon(2, HOUR, HOUR).cdf,
        ),
        (
            {
                "mixture": [{"law": "expon", "scale": 60}, {"law": "gamma", "a": 3, "scale": "1h"}],
                "weights": [1, 3],
            },
            lambda x: (stats.expon.cdf(x, scale=60) + 3 * stats.gamma.cdf(x, 3, scale=HOUR)) / 4,
        ),
    ],
)
def test_run_times_follow_their_law(law, cdf):
    assert stats.kstest(column(draw(runtime=law, resolution=1e-6), "runtime"), cdf).pvalue > LEVEL


def test_sizes_follow_a_sample_or_a_discrete_law():
    sizes = Counter(column(draw(size={"values": [1, 2, 32, 500], "weights": [5, 3, 2, 9]}), "size"))
    assert sizes.keys() == {1, 2, 32}
    assert fits([sizes[1], sizes[2], sizes[32]], [5, 3, 2])
    sizes = column(draw(size={"law": "randint", "low": 1, "high": 9}), "size")
    assert fits(np.bincount(sizes)[1:], [1] * 8)


def test_limits_overestimate():
    law = {"law": "lognorm", "s": 1, "scale": "1h"}
    rounded = draw(runtime=law)
    assert (column(rounded, "walltime") >= column(rounded, "runtime")).all()
    assert not (column(rounded, "walltime") % 300).any()
    bare = draw(runtime=law, limits={"round_to": []})
    accuracy = column(bare, "runtime") / column(bare, "walltime")
    assert stats.kstest(accuracy, "uniform", (0.05, 0.95)).pvalue > LEVEL


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", ["poisson", "bursts", "lublin", "users"])
def test_the_target_load_is_met_within_two_percent(root, name, seed):
    workload = read_workload(root / f"workloads/{name}.toml", seed=seed)
    assert load_of(workload) == pytest.approx(0.75 if name == "poisson" else 0.7, rel=0.02)


@pytest.mark.parametrize("job_types", [False, True])
@pytest.mark.parametrize(
    ("nodes", "jobs", "load"), [(4, 200, 0.3), (64, 300, 1.2), (4096, 2000, 0.9)]
)
def test_lublin_meets_any_load(nodes, jobs, load, job_types):
    recipe = {"kind": "lublin", "nodes": nodes, "jobs": jobs, "load": load, "job_types": job_types}
    workload = read_workload(recipe)
    assert load_of(workload) == pytest.approx(load, rel=0.02)
    assert column(workload, "size").max() <= nodes


def test_lublin_follows_its_published_laws():
    workload = read_workload({"kind": "lublin", "jobs": 40_000})
    sizes, runtimes, submits = (column(workload, name) for name in ("size", "runtime", "submit"))

    def log_size(x):
        return 0.86 * stats.uniform.cdf(x, 0.8, 3.7) + 0.14 * stats.uniform.cdf(x, 4.5, 2.5)

    tops = np.array([1, 2, 3, 4, 7, 8, 15, 16, 31, 32, 63, 64, 127, 128])
    powers, others = log_size(np.floor(np.log2(tops)) + 0.5), log_size(np.log2(tops + 0.5))
    cdf = 0.244 + 0.576 * powers + 0.18 * others
    assert fits(np.bincount(np.searchsorted(tops, sizes)), np.diff(cdf, prepend=0))

    edges = np.array([1, 5, 20, 60, 300, 3000, 10_000, 20_000, 40_000, np.exp(12)])
    for size in (1, 32):
        short, logs = 0.78 - 0.0054 * size, np.log(edges)
        cdf = short * stats.gamma.cdf(logs, 4.2, scale=0.94)
        cdf += (1 - short) * stats.gamma.cdf(logs, 312, scale=0.03)
        assert fits(np.histogram(runtimes[sizes == size], edges)[0], np.diff(cdf))

    # The half hour that begins at 05:00 is bucket 11 of the day's gamma law.
    rates = np.roll(np.diff(stats.gamma.cdf(np.arange(10.5, 59), 8.1737, scale=3.9631)), 10)
    clock = np.append(0, np.cumsum(rates / rates.mean() * 1800))
    steady = submits // DAY * DAY + np.interp(submits % DAY, np.arange(49) * 1800, clock)
    edges = np.array([0, 30, 100, 300, 1000, 5000, 20_000, np.exp(13)])
    cdf = stats.gamma.cdf(np.log(np.maximum(edges, 1)), 10.2303 * 1.0225, scale=0.4871)
    assert fits(np.histogram(np.diff(steady), edges)[0], np.diff(cdf))


def test_users_think_as_their_law_says_and_feedback_finds_their_sessions():
    recipe = {"kind": "sessions", "nodes": 64, "users": 20, "duration": "1y", "size": 1}
    recipe |= {"runtime": {"law": "expon", "scale": "1h"}, "gap": "5m"}
    recipe |= {
        "session_jobs": [1, 2, 3],
        "think_time": {"law": "uniform", "loc": "2h", "scale": "2d"},
    }
    workload = read_workload(recipe)
    graph = session_graph(workload.jobs, HOUR)
    thinks = [think for session in graph for think in session.think]
    assert len(thinks) == len(graph) - 20
    assert stats.kstest(thinks, "uniform", (2 * HOUR, 2 * DAY)).pvalue > LEVEL
    assert fits(np.bincount([len(session.jobs) for session in graph])[1:], [1, 1, 1])


def test_resampling_keeps_each_users_weeks_whole(root):
    log = read_workload(root / "workloads/users.toml")

    def weeks(workload, origin):
        found = {}
        for job in workload.jobs:
            week, time = divmod(job.submit - origin, WEEK)
            found.setdefault((job.user, week), []).append((time, job.size, job.runtime))
        return [(user, *jobs) for (user, _), jobs in found.items()]

    drawn = read_workload({"kind": "resample", "log": log, "weeks": 70})
    assert set(weeks(drawn, 0)) <= set(weeks(log, log.jobs[0].submit))
    whole = sum(job.submit - log.jobs[0].submit < 7 * WEEK for job in log.jobs)
    assert len(drawn.jobs) == pytest.approx(10 * whole, rel=0.03)


def test_a_recipe_is_drawn_anew_for_each_seed():
    recipe = BASE | {"jobs": 50}
    first, again, other = (simulate(recipe, seed=seed).jobs for seed in (1, 1, 2))
    assert first.equals(again)
    assert not first.equals(other)


def test_files_behind_a_recipe_are_read_and_hashed(root, tmp_path):
    (tmp_path / "times.csv").write_text("run;Duration (h)\na;1,5\nb;2\n")
    (tmp_path / "inner.toml").write_text(
        "nodes = 1\njobs = 300\nload = 0.5\nsize = 1\n"
        'runtime = {file = "times.csv", column = "duration"}'
    )
    (tmp_path / "outer.toml").write_text('kind = "resample"\nlog = "inner.toml"')
    run = simulate(tmp_path / "outer.toml")
    assert set(run.jobs["execution_time"]) == {5400, 7200}
    assert set(run.manifest["inputs"]) == set(map(str, tmp_path.iterdir()))
    (tmp_path / "inner.toml").write_text('kind = "resample"\nlog = "outer.toml"')
    with pytest.raises(InputError, match="leads back"):
        simulate(tmp_path / "outer.toml")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"laod": 1}, "no key laod. Did you mean load"),
        ({"kind": "lubin"}, "Did you mean lublin"),
        ({"jobs": 10**9}, "from 1 to 5,000,000"),
        ({"runtime": {"law": "lognormal"}}, "Did you mean lognorm"),
        ({"runtime": {"law": "lognorm"}}, "lognorm takes s, loc, scale"),
        ({"size": 100}, "lies between 0.5 and 64.5"),
        ({"arrivals": {"daily": [1, 2]}}, "24 weights"),
        ({"profile": {"type": "pfs"}}, "needs read or write"),
    ],
)
def test_a_wrong_recipe_names_its_key(keys, message):
    with pytest.raises(InputError, match=message):
        draw(**keys)


def test_every_sample_recipe_draws(root):
    recipes = sorted((root / "workloads").glob("*.toml"))
    assert recipes
    for path in recipes:
        submits = column(read_workload(path), "submit")
        assert len(submits) and (np.diff(submits) >= 0).all(), path


PROFILES = [{"type": "delay"}, {"type": "compute"}, {"type": "pfs", "read": "1GB", "write": "2GB"}]


@pytest.mark.parametrize("profile", PROFILES)
def test_a_generated_file_runs_on_real_batsim_as_it_is(tmp_path, real_batsim, batsched, profile):
    keys = {"nodes": 32, "jobs": 40, "limits": {"rule": "exact"}, "users": 3, "profile": profile}
    write_workload(draw(**keys), tmp_path / "w.json")
    (tmp_path / "p.xml").write_text(platform_xml(32, stores=("pfs",)))
    endpoint, quiet = (
        f"ipc://{tmp_path}/s",
        {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL},
    )
    scheduler = subprocess.Popen([batsched, "-v", "easy_bf", "-s", endpoint], **quiet)
    try:
        command = [real_batsim, "-p", "p.xml", "-w", "w.json", "-s", endpoint]
        subprocess.run(command, cwd=tmp_path, check=True, timeout=60, **quiet)
    finally:
        scheduler.kill()
        scheduler.wait()
    states = [
        row["final_state"]
        for row in csv.DictReader((tmp_path / "out_jobs.csv").read_text().splitlines())
    ]
    assert states == ["COMPLETED_SUCCESSFULLY"] * 40
