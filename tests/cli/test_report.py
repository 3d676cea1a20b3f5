"""`noctule report`."""

import json

import pytest

from noctule import InputError
from tests.tools import invoke

pytestmark = pytest.mark.usefixtures("unrendered")

HEADER = "job_id,submission_time,starting_time,finish_time,allocated_resources\n"


@pytest.fixture
def report(tmp_path, monkeypatch):
    """Run the command in this process, which spares each test the loading of evalys."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.csv").write_text(f"{HEADER}1,0,0,60,0\n2,30,60,120,0-1\n")
    (tmp_path / "b.csv").write_text(f"{HEADER}1,0,0,60,0\n2,30,30,90,1-2\n")

    def run(arguments):
        words = ["report", *arguments.split(), "--out", "out"]
        return invoke(*words).stdout

    return run


def test_json_has_the_figures_of_each_named_run(report, tmp_path):
    flags = "--nodes 4 --window 0,1m --zoom 20,40 --colour state --name slow --name quick"
    printed = json.loads(report(f"a.csv b.csv {flags} --title Trial --json"))
    figures = {
        name: (run["utilization"], run["mean_wait"]) for name, run in printed["runs"].items()
    }
    assert figures == {"slow": (0.25, 15), "quick": (0.5, 0)}
    assert "<h1>Trial</h1>" in (tmp_path / printed["report"]).read_text()


def test_the_table_is_printed_and_an_earlier_report_is_kept_unless_asked(report, tmp_path):
    (tmp_path / "none.csv").write_text(f"{HEADER}1,0,,,\n")
    assert "Mean wait no value" in " ".join(report("none.csv").split())
    with pytest.raises(InputError, match="--overwrite"):
        report("none.csv")
    assert json.loads(report("none.csv --overwrite --json"))["runs"]["none"]["mean_wait"] is None


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("missing.csv", "missing.csv: cannot be read"),
        ("a.csv --nodes 0", "--nodes: '0' is not a whole number"),
        ("a.csv --nodes 1", "a.csv, line 3: uses node 1"),
        ("a.csv --window 1h", "--window: write '1h' as START,END"),
        ("a.csv --zoom 2h,1h", "is empty"),
        ("a.csv --window 0,1h --trim 0.1", "give only one of them"),
        ("a.csv --color rainbow", "no colouring called 'rainbow'"),
        ("a.csv b.csv --name x --name x", "--name: give 2 different names"),
    ],
)
def test_bad_input_is_named_and_writes_nothing(report, tmp_path, arguments, words):
    with pytest.raises(InputError, match=words):
        report(arguments)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.csv", "b.csv"]


def test_an_impossible_file_exits_2(cli, tmp_path):
    (tmp_path / "jobs.csv").write_text(f"{HEADER}1,10,0,20,0\n")
    assert "jobs.csv, line 2" in cli("report", "jobs.csv", "--out", "out", status=2).stderr
