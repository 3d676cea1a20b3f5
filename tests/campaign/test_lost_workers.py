"""Dask workers come and go, and only a run that kills them is blamed."""

import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from noctule.campaign import Campaign

dask = pytest.importorskip("dask")
distributed = pytest.importorskip("distributed")
LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_port": 0}
AGENT = """
import os, signal, time
from pathlib import Path
from noctule import Agent

class Meddling(Agent):
    def on_begin(self, cluster):
        cluster.counters["weight"] = int(Path("weights").read_text())
        if gate := os.environ.get("GATE"):
            Path(gate).touch()
            time.sleep(0.5)
        if cluster.seed == 666:
            os.kill(os.getppid(), signal.SIGKILL)
            time.sleep(200)
"""


def campaign(home, seeds):
    """Its inputs are the log, the policy, its two modules, the agent and `weights`."""
    (home / "meddling.py").write_text(AGENT)
    (home / "weights").write_text("5")
    common = {"workload": "log.swf", "until": "6h", "policy": "mine.py", "fault": "weights"}
    return Campaign(common | {"agents": "meddling.py"}, grid={"seed": seeds}, folder=home)


@contextmanager
def worker(cluster, folder):
    command = (
        *(sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address),
        *("--no-nanny", "--nthreads", "1", "--host", "127.0.0.1", "--no-dashboard"),
        *("--dashboard-address", "127.0.0.1:0", "--local-directory", folder),
    )
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


def test_four_workers_reach_their_walltime_and_a_fifth_stays(home, tmp_path, monkeypatch, until):
    made, gate = campaign(home, range(30)), tmp_path / "gate"
    with (
        ThreadPoolExecutor() as threads,
        distributed.LocalCluster(n_workers=0, **LOOPBACK) as cluster,
    ):
        running = threads.submit(made.run, home / "out", dask=cluster, report=False)
        monkeypatch.setenv("GATE", str(gate))
        for _ in range(4):
            with worker(cluster, tmp_path) as process:
                until(gate.exists)
                gate.unlink()
                process.send_signal(signal.SIGTERM)
                until(lambda: not cluster.scheduler.workers)
        monkeypatch.delenv("GATE")
        with worker(cluster, tmp_path):
            results = running.result(timeout=200)
    assert list(results["status"]) == ["ok"] * 30
    assert set(results["counters.weight"]) == {5}
    assert all(run["done"] for run in made.plan(home / "out"))


def test_a_run_that_kills_every_worker_is_crashed_and_its_neighbours_are_not(home, monkeypatch):
    monkeypatch.setattr("noctule.campaign.on_dask._DEATHS", 2)  # each costs a new Dask worker
    made = campaign(home, [1, 666, 2, 3])
    with (  # or the cluster gives up a worker that it finds to be restarting
        dask.config.set({"distributed.deploy.lost-worker-timeout": "1h"}),
        dask.config.set({"distributed.scheduler.allowed-failures": 1}),
        distributed.LocalCluster(n_workers=1, threads_per_worker=2, **LOOPBACK) as cluster,
    ):
        results = made.run(home / "out", dask=cluster, report=False)
    assert list(results["status"]) == ["ok", "crashed", "ok", "ok"]
    assert "Dask workers died" in results["error"][1]
