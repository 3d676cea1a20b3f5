"""Wherever it runs and whatever is killed, a campaign gives the same results."""

import json
import os
import re
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import psutil
import pytest

from noctule import InputError, simulate
from noctule.campaign import Campaign, load_campaign, rerun


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@contextmanager
def started(*command):
    with subprocess.Popen(list(map(str, command)), stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


def test_a_row_is_what_simulate_gives(home, undisturbed):
    row = load_campaign(undisturbed).set_index(["depth", "seed"]).loc[3, 2]
    summary = simulate(home / "log.swf", policy=home / "mine.py", depth=3, seed=2).summary
    for name in ("jobs", "makespan", "mean_wait", "utilization"):
        assert row[name] == summary[name]


def test_two_workers_of_which_one_is_killed(home, trap, same_as_undisturbed):
    with ThreadPoolExecutor() as threads:
        killing = threads.submit(lambda: os.kill(trap()[0], signal.SIGKILL))
        Campaign.from_file(home / "c.toml").run(home / "out", workers=2, report=False)
        killing.result()
    assert same_as_undisturbed(home / "out")


def test_sigkill_in_mid_run_then_resume(home, trap, until, same_as_undisturbed):
    out, campaign = home / "out", Campaign.from_file(home / "c.toml")
    with started("noctule", "campaign", home / "c.toml", "--out", out, "--workers", 2) as process:
        held, _ = trap()
        until(lambda: len(list(out.glob("runs/*.json"))) == 7)
        with pytest.raises(InputError, match="another campaign is writing there"):
            campaign.run(out, report=False)
        process.send_signal(signal.SIGKILL)
    until(lambda: is_gone(held))
    assert not (out / "results.csv").exists()
    assert sorted(load_campaign(out)["status"]) == ["missing"] + ["ok"] * 7
    told = []
    campaign.run(out, workers=1, report=False, progress=lambda *count: told.append(count))
    assert told == [(0, 1), (1, 1)]
    assert same_as_undisturbed(out)


KILLED_AT_EACH_STEP = """
import os, shutil, signal, sys
from noctule.campaign import Campaign, campaign, task

class InProcess:
    def perform(self, tasks):
        yield from ((t, task.perform(t)) for t in tasks)
    def close(self): ...

campaign.make_executor = lambda *_: InProcess()
campaign._frame = lambda *_: None
os.chdir(sys.argv[1])
def run(out):
    common = {"workload": "log.swf", "until": "6h"}
    Campaign(common, grid={"policy": ["fcfs", "easy"]}).run(out, report=False)

def killed(out, steps):
    if not (pid := os.fork()):
        def count(event, arguments):
            nonlocal steps
            writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
            if writes or event in ("os.rename", "os.remove", "os.mkdir", "os.rmdir"):
                if (steps := steps - 1) < 0:
                    os.kill(os.getpid(), signal.SIGKILL)
        sys.addaudithook(count)
        run(out)
        os._exit(0)
    return os.waitpid(pid, 0)[1] != 0

run("alone")
for step in range(1000):
    if not killed(f"out-{step}", step):
        break
    run(f"out-{step}")
"""


def test_sigkill_before_every_write_then_resume(home):
    """An audit hook kills the campaign at its first change to the disk, then its second, and on."""
    subprocess.run([sys.executable, "-c", KILLED_AT_EACH_STEP, home], check=True, timeout=200)

    def contents(out):
        """All but the CPU time that each run took, which is never twice the same."""
        files = filter(lambda file: file.is_file(), out.rglob("*"))
        timing = re.compile(rb'"cpu_seconds": ?[\d.e-]+')
        return {file.relative_to(out): timing.sub(b"", file.read_bytes()) for file in files}

    resumed, alone = list(home.glob("out-*")), contents(home / "alone")
    assert len(resumed) > 30
    assert [out.name for out in resumed if contents(out) != alone] == []


def test_runs_that_fail_hang_or_die_are_recorded_and_the_others_go_on(home, noctule):
    (home / "c.toml").write_text(
        'time_limit = 2\n[run]\nworkload = "log.swf"\npolicy = "mine.py"\nuntil = "1d"\n'
        '[grid]\nfault = ["raise", "exit", "hang", "none"]\n'
    )
    shown, _ = noctule("campaign", home / "c.toml", "-o", home / "out", "--json", status=1)
    results = load_campaign(home / "out")
    assert list(results["status"]) == ["failed", "crashed", "timeout", "ok"]
    raised, died, hung, _ = results["error"]
    assert raised.startswith("mine.py, line ") and "ZeroDivisionError" in raised
    assert "status 7" in died and "time limit" in hung
    assert (shown["runs"], shown["failed"], len(shown["errors"])) == (4, 3, 3)
    assert "3 of 4 runs did not finish" in (home / "out" / "report.html").read_text()
    again = Campaign.from_file(home / "c.toml").plan(home / "out")
    assert [run["done"] for run in again] == [False, False, False, True]


def test_dask_with_no_shared_disk_and_a_worker_killed(home, tmp_path, trap, same_as_undisturbed):
    distributed = pytest.importorskip("distributed")
    out, moved = tmp_path / "out", tmp_path / "moved"
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}

    def hide_inputs(done, total):
        if done == 1:
            home.rename(moved)

    with distributed.LocalCluster(n_workers=0, scheduler_port=0, **loopback) as cluster:
        address = cluster.scheduler_address
        worker = (
            *(sys.executable, "-m", "distributed.cli.dask_worker", address, "--no-nanny"),
            *("--nthreads", 1, "--host", "127.0.0.1", "--no-dashboard"),
            *("--dashboard-address", "127.0.0.1:0", "--local-directory", tmp_path),
        )
        with started(*worker) as one, started(*worker) as other, ThreadPoolExecutor() as threads:
            cluster.wait_for_workers(2, timeout=120)
            killing = threads.submit(lambda: {one.pid: one, other.pid: other}[trap()[1]].kill())
            Campaign.from_file(home / "c.toml").run(
                out, dask=address, report=False, progress=hide_inputs
            )
            killing.result()
            assert len(cluster.scheduler.workers) == 1
    assert same_as_undisturbed(out)

    moved.rename(home)
    assert all(run["done"] for run in Campaign.from_file(home / "c.toml").plan(out))
    folder = next(out.glob("runs/*/"))
    inputs = json.loads((folder / "manifest.json").read_text())["inputs"]
    assert set(inputs) == {str(home / n) for n in ("log.swf", "mine.py", "helper.py", "deeper.py")}
    assert rerun(folder).same


def test_two_real_batsims_at_once_agree_with_the_engine(home, real_batsim):
    grid = {"backend": ["batsim", "embedded"], "policy": ["fcfs", "easy"]}
    campaign = Campaign({"workload": home / "log.swf", "until": "2d"}, grid=grid)
    results = campaign.run(home / "out", workers=2, report=False)
    assert list(results["error"]) == [""] * 4
    waits = list(results["mean_wait"])
    assert waits[:2] == pytest.approx(waits[2:]) and waits[0] > waits[1]
    again = rerun(home / "out" / "runs" / results["run"][0])
    assert again.same and again.run.manifest["versions"]["batsim"].startswith("sha256:")


@pytest.mark.parametrize(
    ("where", "message"),
    [({"workers": 0}, "not from 1 to"), ({"workers": 2, "dask": "x"}, "give only one")],
)
def test_a_wrong_place_to_run(home, where, message):
    with pytest.raises(InputError, match=message):
        Campaign.from_file(home / "c.toml").run(home / "out", **where)
    assert not (home / "out").exists()
