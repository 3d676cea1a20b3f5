"""Without any one feature's folder and its line in the catalogue, all the rest works."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import noctule
from noctule.simulation.catalogue import FEATURES

PACKAGE = Path(noctule.__file__).parent
FOLDERS = sorted(path.parent.name for path in PACKAGE.glob("features/*/__init__.py"))

# The libraries load once, and each copy of the package is tried in a fork of this process.
SCRIPT = """
import os, sys, traceback
from pathlib import Path
import evalys.jobset, matplotlib.figure, pandas, scipy.stats

# Settings that turn a feature on, and a figure that it then adds. A new feature adds its line.
RUNS = {
    "elastic": ({}, "makespan"),  # it refuses --requests
    "carbon": ({"start_date": "2020-01-01", "slack": "1h"}, "missed_deadlines"),
    "energy": ({"shutdown": True}, "energy_joules"),
    "events": ({"events": "events.txt"}, "makespan"),
    "feedback": ({"feedback": "10m"}, "mean_lateness"),
    "harvest": ({"harvest": 2, "harvest_write": 0}, "harvest_useful_share"),
    "holds": ({}, "makespan"),
    "io": ({"io": "fair-share", "io_pressure": 0.3}, "io_mean_yield"),
    "requests": ({"requests": "longest"}, "mean_stretch"),
    "resilience": (
        {"failures": "exponential:4h", "checkpoint": 300, "checkpoint_cost": 20}, "useful_share"
    ),
    "slurm": ({"policy": "slurm"}, "mean_wait_by_size"),
    "workflows": ({}, "makespan"),
}
COMMANDS = (
    *("--help", "advise --help", "run --help", "list", "run log.csv --nodes 4 --out plain"),
    "platform generate --nodes 4 --energy --out energy.xml",
)


def check(folder):
    os.chdir(folder)
    sys.path.insert(0, folder)
    import noctule
    from noctule.analysis import write_report
    from noctule.cli.main import main

    assert noctule.__file__.startswith(folder)
    rows = [f"{n},{100 * n},{1 + n % 3},900,{200 + 50 * n},u{n % 2}" for n in range(8)]
    Path("log.csv").write_text("\\n".join(["id,submit,nodes,walltime,runtime,user", *rows]))
    Path("events.txt").write_text('{"type":"machine_unavailable","resources":"0","timestamp":5}')
    for words in COMMANDS:
        sys.argv = ["noctule", *words.split()]
        try:
            main()
        except SystemExit as stop:
            assert not stop.code, words
    others = [entry for name, entry in RUNS.items() if name != Path(folder).name]
    settings = {key: value for own, _ in others for key, value in own.items()}
    run = noctule.simulate("log.csv", platform="energy.xml", **settings)
    assert all(figure in run.summary for _, figure in others)

    write_report(run, "report")


# Rendering would take most of the time, and other tests look at the figures.
matplotlib.figure.Figure.savefig = lambda self, target, **options: None
for folder in sys.argv[1:]:
    if not os.fork():
        try:
            check(folder)
        except BaseException:
            Path(folder, "error.txt").write_text(traceback.format_exc())
        os._exit(0)
    os.wait()
"""


@pytest.fixture(scope="module")
def tried(tmp_path_factory):
    root = tmp_path_factory.mktemp("apart")
    for name in FOLDERS:
        copy = shutil.copytree(PACKAGE, root / name / "noctule")
        shutil.rmtree(copy / "features" / name)
        catalogue = copy / "simulation" / "catalogue.py"
        catalogue.write_text(catalogue.read_text().replace(f'    "features.{name}",\n', ""))
    command = [sys.executable, "-c", SCRIPT, *(str(root / name) for name in FOLDERS)]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return root


def test_each_folder_has_its_line():
    assert sorted(name[9:] for name in FEATURES if name.startswith("features.")) == FOLDERS


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs os.fork")
@pytest.mark.parametrize("name", FOLDERS)
def test_the_rest_works_without(tried, name):
    error = tried / name / "error.txt"
    assert not error.exists(), error.read_text()
    assert "Mean bounded slowdown" in (tried / name / "report" / "report.html").read_text()
