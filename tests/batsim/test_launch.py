"""`--backend batsim`: the same schedule as embedded, and no hang or stray process if it fails."""

import os
import signal
import subprocess
import sys
import time

import pandas as pd
import pytest

from noctule import InputError, SimulationError, simulate
from noctule.batsim import process
from tests.tools import J, run, tied_jobs

MOCK = """#!{python}
import os, sys, time
if "--version" in sys.argv:
    sys.exit(print("4.2.1"))
with open({pid!r} + ".new", "w") as file:
    file.write(str(os.getpid()))
os.rename({pid!r} + ".new", {pid!r})
print("out of cheese", file=sys.stderr, flush=True)
{ending}
"""


@pytest.fixture
def mock_batsim(tmp_path):
    """A program that passes for Batsim and then misbehaves. It notes its process id in `pid`."""

    def make(ending):
        path = tmp_path / "mock"
        path.write_text(MOCK.format(python=sys.executable, pid=f"{tmp_path}/pid", ending=ending))
        path.chmod(0o755)
        return str(path)

    return make


def eventually(condition):
    for _ in range(600):
        if condition():
            return True
        time.sleep(0.05)
    return False


def has_ended(pid_file):
    state = subprocess.run(["ps", "-o", "stat=", "-p", pid_file.read_text()], capture_output=True)
    return state.stdout.strip()[:1] in (b"", b"Z")


@pytest.mark.parametrize("program", ["noctule-batsim", "batsim"])
@pytest.mark.parametrize(
    "settings",
    [{}, {"policy": "conservative"}, {"order": "wfp3", "predictor": "easy++"}, "impatient"],
    ids=str,
)
def test_random_ties_give_the_embedded_attempts(request, root, program, settings):
    if program == "batsim":
        request.getfixturevalue("real_batsim")
    if settings == "impatient":
        settings = {"policy": root / "schedulers" / "impatient.py", "patience": 6}
    jobs = tied_jobs(1, count=150, gap=5, unlimited=0.05)
    launched = run(8, *jobs, backend="batsim", batsim=program, **settings)
    pd.testing.assert_frame_equal(launched.attempts, run(8, *jobs, **settings).attempts)


def test_real_batsim_starts_every_kth_job_when_the_embedded_backend_does(
    real_batsim, kth, tmp_path
):
    simulate(kth, backend="batsim", out=tmp_path / "run")
    batsims_own = pd.read_csv(tmp_path / "run" / "batsim" / "out_jobs.csv", dtype={"job_id": str})
    embedded = simulate(kth).jobs.set_index("job_id")["starting_time"]
    difference = batsims_own.set_index("job_id")["starting_time"] - embedded
    assert difference.count() == 28_481
    assert difference.abs().max() < 1e-3


@pytest.mark.parametrize(
    ("ending", "words"),
    [
        ("sys.exit(3)", "exited with status 3"),
        ("sys.exit(0)", "exited with status 0"),
        ("os.kill(os.getpid(), 9)", "died of a signal"),
        ("time.sleep(60)", "neither spoken nor computed"),
    ],
)
def test_a_batsim_that_fails_gives_its_last_words(
    mock_batsim, tmp_path, monkeypatch, ending, words
):
    monkeypatch.setattr(process, "IDLE_SECONDS", 1.0)
    with pytest.raises(SimulationError, match=f"(?s){words}.*out of cheese"):
        run(1, J(1, 1), backend="batsim", batsim=mock_batsim(ending), out=tmp_path / "run")
    assert has_ended(tmp_path / "pid")
    assert not (tmp_path / "run").exists()


def test_a_missing_batsim_is_named():
    with pytest.raises(InputError, match="no-batsim-here: no such program"):
        run(1, J(1, 1), backend="batsim", batsim="no-batsim-here")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_run_leaves_no_batsim_and_no_result(mock_batsim, root, tmp_path, number):
    (scratch := tmp_path / "scratch").mkdir()
    command = [
        *("noctule", "run", root / "workloads" / "sample.swf", "--out", scratch / "run"),
        *("--backend", "batsim", "--batsim", mock_batsim("time.sleep(60)")),
    ]
    with subprocess.Popen(
        command,
        env=os.environ | {"TMPDIR": str(scratch)},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as noctule:
        assert eventually((tmp_path / "pid").exists)
        noctule.send_signal(number)
    assert noctule.returncode != 0
    assert eventually(lambda: has_ended(tmp_path / "pid"))
    assert not (scratch / "run").exists()
    assert number == signal.SIGKILL or not list(scratch.iterdir())
