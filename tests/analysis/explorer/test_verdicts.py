"""The page's verdict is that of `noctule explain`, and its tracks add up to the summary."""

import random

import numpy as np
import pytest
from pytest import approx

from noctule import Agent, Busy, JobSpec, Needs, Workload, explain, simulate
from noctule.analysis import load_results
from noctule.simulation.catalogue import features

VERDICTS = """async () => {
  const [{scene}, {verdictOf}] = [await import("#main"), await import("#verdict")];
  const [run] = scene.data.runs;
  const name = (job) => String(run.jobs.name[job]);
  const named = (others) => Object.fromEntries(others.map((o) => [name(o.job), o.nodeSeconds]));
  return JSON.parse(JSON.stringify(Array.from(run.jobs.name, (_, job) => {
    const it = verdictOf(run, job);
    const seconds = Object.entries(it.stretches).map(
      ([cause, all]) => [cause, all.reduce((sum, [from, to]) => sum + to - from, 0)]);
    return {
      job: name(job), wait: run.jobs.wait[job], earlier_attempts: it.earlierAttempts,
      ahead: it.ahead, waited_for: Object.fromEntries(seconds.filter(([, time]) => time)),
      overtaken_by: named(it.overtakenBy), overtaken_by_peers: named(it.overtakenByPeers),
      in_the_way: named(it.inTheWay), started_after: it.startedAfter.map(name),
    };
  })));
}"""
FAILING = {"failures": "exponential:platform=300s", "downtime": 150}


class Holder(Agent):
    def on_submit(self, cluster, job):
        if job.number % 4 == 1:
            cluster.hold(job, cluster.now + 70)


def tied_jobs(shared):
    draw = random.Random(3)
    for at in range(45):
        seconds, size = draw.choice([20, 50, 100, 150]), draw.choice([1, 1, 2, 4])
        more = {}
        if shared:
            needs = [None, Needs(3), Needs(1, 6e9), Needs(2, gpus=1), Needs(gpus=1)]
            more = {"needs": draw.choice(needs), "extra": {"licences": draw.choice([0, 0, 2])}}
            size = min(size, 2)
        yield JobSpec(str(at), at // 3 * 50, size, seconds + 10, Busy(seconds), **more)


@pytest.mark.parametrize(("shared", "malleable"), [(False, 0), (True, 0), (False, 0.4)])
def test_every_verdict_is_that_of_explain(show, tmp_path, shared, malleable):
    (nodes := tmp_path / "nodes.csv").write_text(
        "name,cores,memory,gpus\nc[1-2],4,8GB,0\ng[1-2],8,16GB,2\n"
    )
    machine = {"platform": nodes, "pool": "licences=3"} if shared else {"nodes": 6}
    machine["malleable"] = malleable  # such jobs shrink at a failure
    machine["agents"] = [Holder()]
    simulate(Workload(list(tied_jobs(shared))), out=tmp_path / "run", **machine, **FAILING)
    found = show(tmp_path / "run").page.evaluate(VERDICTS)
    assert len(found) == 45
    for ours in found:
        theirs = vars(explain(tmp_path / "run", ours["job"]))
        theirs["waited_for"] = {cause: time for cause, time in theirs["waited_for"].items() if time}
        for group in ("overtaken_by", "overtaken_by_peers", "in_the_way"):
            theirs[group] = {other.job: other.node_seconds for other in theirs[group]}
        for key, value in ours.items():
            assert value == approx(theirs[key]), (ours["job"], key)
    causes = {cause for ours in found for cause in ours["waited_for"]}
    assert causes >= {
        "on_hold",
        "busy_nodes",
        "down_nodes",
        "earlier_jobs",
        *["short_pool"] * shared,
    }
    assert all(any(ours[key] for ours in found) for key in found[0])


def test_the_features_tracks_are_drawn_and_add_up_to_the_summary(show, root):
    run = simulate(
        Workload(list(tied_jobs(False))),
        platform=root / "expe" / "combined" / "platform.xml",
        checkpoint=40,
        checkpoint_volume="1GB",
        io="fair-share",
        io_limit_factor=10,
        power_cap="80%",
        failures="exponential:platform=100s",
        downtime=20,
    )
    results = load_results(run)
    tracks = {t.label: t for f in features() if f.tracks for t in f.tracks(results) if t.series}

    def integral(label):
        _, start, end, amount, _ = tracks[label].series[0]
        return np.dot(np.subtract(end, start), amount)

    summary = run.summary
    assert integral("Power") == approx(summary["energy_joules"])
    assert integral("File system") == approx(summary["io_bytes_read"] + summary["io_bytes_written"])
    assert len(tracks["Failures"].series[-1].start) == summary["failures"] > 0
    headings = show(results).page.locator("canvas").last.get_attribute("aria-label")
    labels = {heading.partition(":")[0] for heading in headings.split("; ")}
    assert labels >= {"Checkpoints", "Nodes down", *tracks}
