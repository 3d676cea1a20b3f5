import json
import shutil
import sys
import time

import pytest

from noctule.cli.main import main

POLICY = '''
import os, time
from pathlib import Path

from helper import BONUS
from noctule import Policy


class Mine(Policy):
    """Random choices from the seed. `fault` makes it misbehave."""

    def __init__(self, depth: int = 2, fault: str = ""):
        self.depth, self.fault = depth, fault

    def on_begin(self, cluster):
        self.random = __import__("random").Random(cluster.seed)
        cluster.counters["bonus"] = BONUS
        if self.depth > 2:
            cluster.counters["deep"] += 1
        trap = Path(os.environ.get("TRAP", "/nonexistent"))
        if cluster.seed == 3 and self.depth == 3 and trap.exists():
            trap.unlink()  # once: say who we are, and wait to be killed
            trap.with_suffix(".draft").write_text(f"{os.getpid()} {os.getppid()}")
            trap.with_suffix(".draft").rename(trap.with_suffix(".sprung"))
            time.sleep(200)
        if self.fault == "raise":
            1 / 0
        if self.fault == "exit":
            os._exit(7)
        if self.fault == "hang":
            time.sleep(200)

    def decide(self, cluster):
        jobs = list(cluster.waiting)[: self.depth]
        self.random.shuffle(jobs)
        for job in [*jobs, *list(cluster.waiting)[self.depth :]]:
            if job.size <= cluster.free_count:
                cluster.start(job)
'''
FILE = """
[run]
workload = "log.swf"
policy = "mine.py"
[grid]
depth = [2, 3]
seed = "1..4"
"""


def fill(folder, root):
    folder.mkdir(exist_ok=True)
    shutil.copy(root / "workloads" / "sample.swf", folder / "log.swf")
    (folder / "mine.py").write_text(POLICY)
    (folder / "helper.py").write_text("from deeper import BONUS\n")
    (folder / "deeper.py").write_text("BONUS = 1\n")
    (folder / "c.toml").write_text(FILE)
    return folder


@pytest.fixture
def home(tmp_path, root, monkeypatch):
    """A user's folder: a log, a policy with its modules, and a campaign of eight runs."""
    monkeypatch.setattr(sys, "path", sys.path.copy())
    yield fill(tmp_path / "home", root)
    for name in ("helper", "deeper"):
        sys.modules.pop(name, None)


@pytest.fixture(scope="session")
def undisturbed(tmp_path_factory, root):
    """The output of that campaign, on one worker and left alone."""
    from noctule.campaign import Campaign

    folder = fill(tmp_path_factory.mktemp("alone"), root)
    results = Campaign.from_file(folder / "c.toml").run(folder / "out", workers=1, report=False)
    assert list(results["status"]) == ["ok"] * 8 and results["mean_wait"].nunique() > 4
    return folder / "out"


@pytest.fixture
def same_as_undisturbed(undisturbed):
    def contents(out):
        files = [out / "results.csv", *out.glob("runs/*/jobs.csv")]
        return {str(file.relative_to(out)): file.read_bytes() for file in files}

    return lambda out: contents(out) == contents(undisturbed)


def _until(condition):
    deadline = time.monotonic() + 120
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.005)
    return value


@pytest.fixture
def until():
    return _until


@pytest.fixture
def trap(tmp_path, monkeypatch):
    """Holds one run in mid-course. Calling it gives the ids of the run's process and its parent."""
    (tmp_path / "trap").touch()
    monkeypatch.setenv("TRAP", str(tmp_path / "trap"))

    def sprung():
        _until((tmp_path / "trap.sprung").exists)
        return [int(word) for word in (tmp_path / "trap.sprung").read_text().split()]

    return sprung


@pytest.fixture
def noctule(capsys, monkeypatch):
    """The command line, in this process. Gives the output, parsed if JSON, and the messages."""
    monkeypatch.setattr("gc.freeze", lambda: None)
    monkeypatch.setattr("signal.signal", lambda *_: None)

    def run(*arguments, status=0):
        words = list(map(str, arguments))
        monkeypatch.setattr(sys, "argv", ["noctule", *words])
        capsys.readouterr()
        with pytest.raises(SystemExit) as end:
            main()
        out, err = capsys.readouterr()
        assert end.value.code == status, out + err
        return json.loads(out) if "--json" in words else out, err

    return run
