"""Fixtures that several folders of tests share."""

import gc
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

ROOT = Path(__file__).parent.parent
SHARED = Path(os.environ.get("NOCTULE_SHARED", ROOT.parent / "shared"))

os.environ["MPLBACKEND"] = "Agg"
os.environ["MATPLOTLIBRC"] = str(ROOT / "tests/matplotlibrc")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the tests already use every core
os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_collection_finish():
    """Or every full collection of garbage walks through all the tests and their libraries."""
    gc.freeze()
    gc.set_threshold(50_000)


def _program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not on PATH")


@pytest.fixture(scope="session")
def root():
    """The checkout."""
    return ROOT


@pytest.fixture(scope="session")
def public_data():
    """The folder of public logs and other people's files, which is not part of the project."""
    if not (SHARED / "data").is_dir():
        pytest.skip("no public data: set NOCTULE_SHARED to the folder that holds data/")
    return SHARED / "data"


@pytest.fixture(scope="session")
def kth(public_data):
    return public_data / "swf" / "KTH-SP2-1996-2006-edition.swf.gz"


@pytest.fixture(scope="session")
def real_batsim():
    return _program("batsim")


@pytest.fixture(scope="session")
def batsim5():
    return _program("batsim5")


@pytest.fixture(scope="session")
def batsched():
    return _program("batsched")


@pytest.fixture
def unrendered(monkeypatch):
    """Figures are built and saved empty, for a test that reads only a page's text and tables."""
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *_, **__: None)


@pytest.fixture
def cli(tmp_path):
    """Run `noctule ARGUMENTS` in a scratch folder, and check its exit status."""

    def run(*arguments, status=0):
        command = ["noctule", *map(str, arguments)]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=240)
        assert done.returncode == status, done.stdout + done.stderr
        assert status != 2 or "Traceback" not in done.stderr
        return done

    return run
