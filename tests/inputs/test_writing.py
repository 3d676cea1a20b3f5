"""A full disk or a kill leaves nothing that looks like a result, and users' text stays text."""

import csv
import io
import resource
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path

import pytest
from matplotlib.figure import Figure

from noctule import InputError, simulate
from noctule.analysis import load_results
from noctule.cli import batsim
from noctule.cli.parser import execute
from noctule.formats.batsim_outputs import HOST_STATES, Outputs, write_outputs
from tests.inputs.readers import READERS, ROOT

RECORDING = ROOT / "tests/data/batsim4/01_delay"


def noctule(command):
    arguments = command.split()
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        execute(arguments)


@contextmanager
def room_for(size):
    """Writing past `size` bytes of a file fails as it does on a full disk."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def contents():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


@pytest.fixture
def here(tmp_path, monkeypatch):
    """A working folder with every sample and a run. Drawing is slow, and is tested elsewhere."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Figure, "savefig", lambda _, file, **__: file.write(bytes(1000)))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    for reader in READERS:
        Path(reader.name).write_text(reader.sample)
    simulate("log.swf", out="run")


@pytest.mark.parametrize(
    "command",
    [
        "run log.swf --out new",
        "run log.swf --policy fcfs --out run --overwrite",
        "rerun run --out new",
        "report run --out new",
        "demo --out new",
        "workload convert log.swf --out new.json",
        "workload convert log.swf --out new.csv.gz",
        "workload convert log.swf --out new-before.csv --overwrite",
        "workload generate recipe.toml --out new.swf",
        "workload describe log.swf --out new",
        "workload sessions log.swf --out new.json",
        "platform generate --nodes 4 --out new.xml",
        "advise checkpoint --mtbf 10y --nodes 2000 --checkpoint-cost 5m --out new",
    ],
)
def test_a_full_disk_changes_nothing(command, here):
    noctule("workload convert log.swf --out new-before.csv")
    before = contents()
    with room_for(64), pytest.raises(InputError, match=r"^(new|run)\S*: cannot be written"):
        noctule(command)
    assert contents() == before


def test_a_full_disk_leaves_no_results_of_a_campaign(here):
    with room_for(64), pytest.raises(InputError, match="make room"):
        noctule("campaign campaign.toml --workers 1 --out new")
    assert [path.name for path in Path("new").iterdir() if path.name[0] != "."] == []


def test_batsims_files_appear_together(here):
    before, outputs = contents(), Outputs(seconds_in_state=dict.fromkeys(HOST_STATES, 0.0))
    outputs.machine_states = [(0,) * 7] * 1000
    with room_for(2000), pytest.raises(InputError, match="cannot be written"):
        write_outputs(outputs, "new", complete=True)
    assert contents() == before


def test_an_interrupted_stand_in_for_batsim_leaves_no_jobs(here, monkeypatch):
    def interrupt(*_):
        assert contents() == before  # as a kill would find it
        raise KeyboardInterrupt

    before = contents()
    monkeypatch.setattr(batsim, "converse", interrupt)
    files = ["-p", f"{RECORDING}/platform.xml", "-w", f"{RECORDING}/workload.json"]
    assert batsim.main([*files, "-e", "new"]) == 130
    assert contents() == before


def test_the_jobs_of_an_unfinished_batsim_come_with_a_warning(tmp_path):
    shutil.copytree(RECORDING, tmp_path, dirs_exist_ok=True)
    assert load_results(tmp_path, nodes=4).warnings == []
    (tmp_path / "out_schedule.csv").unlink()
    assert "may have stopped early" in load_results(tmp_path, nodes=4).warnings[0]


@pytest.mark.parametrize("kill", [signal.SIGTERM, signal.SIGKILL])
def test_a_kill_while_writing_keeps_the_earlier_run(kill, here):
    script = (
        "import os; from noctule.formats import run_folder; from noctule.cli.main import main\n"
        f"run_folder.to_json = lambda _: os.kill(os.getpid(), {kill:d}); main()"
    )
    before, arguments = contents(), ["run", "log.swf", "--out", "run", "--overwrite"]
    done = subprocess.run([sys.executable, "-c", script, *arguments], timeout=200)
    assert done.returncode in (-kill, 128 + kill)
    hidden = list(Path().glob(".run.*.partial"))
    assert len(hidden) == (kill == signal.SIGKILL)
    for draft in hidden:
        with pytest.raises(InputError, match="unfinished"):
            load_results(draft)
        shutil.rmtree(draft)
    assert contents() == before


def test_a_full_disk_under_the_printed_summary_is_named(here):
    if not Path("/dev/full").exists():
        pytest.skip("no /dev/full")
    with open("/dev/full", "w") as full:
        command = ["noctule", "run", "log.swf", "--json"]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True, timeout=200)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "No space left" in done.stderr


@pytest.mark.usefixtures("unrendered")
def test_users_text_stays_text(here):
    texts = ["=1+1<zz>", '@"a",$x^$\\zz', "-1%_&#{<zz>", "'=q", "a\nb\u2028c"]
    with open("odd.csv", "w", newline="", encoding="utf-8") as file:
        rows = [[text, at, 1, 9, text, text] for at, text in enumerate(texts)]
        rows[3] = ["''=q", 3, 1, 9, "''=q", "''=q"]
        csv.writer(file).writerows([["id", "submit", "nodes", "runtime", "user", "app"], *rows])
    noctule("workload convert odd.csv --nodes 2 --out =<zz>.swf")
    noctule("workload convert =<zz>.swf --out again.json")
    noctule("workload convert again.json --out again.csv")
    noctule("run again.csv --nodes 2 --out =<zz>")
    jobs = load_results("=<zz>").jobs
    assert list(jobs["job_id"]) == list(jobs["user"]) == texts
    noctule("report =<zz> run --color user --title <zz> --out report")
    noctule("workload describe =<zz>.swf --out described")
    Path("odd.toml").write_text(
        "title = '<zz>'\n[run]\nworkload = 'log.swf'\nkeep = 'summaries'\n"
        "[cases.'=<zz>\\zz']\npolicy = 'fcfs'\n[cases.'@$%']\npolicy = 'easy'\n"
    )
    noctule("campaign odd.toml --workers 1 --out campaign")

    pages, papers = list(Path().glob("*/*.html")), list(Path().glob("*/*.tex"))
    assert len(pages) == 3 and papers
    for page in pages:
        assert "<zz>" not in page.read_text() and "&lt;zz&gt;" in page.read_text()
    for paper in papers:
        assert "\\zz" not in paper.read_text() and "$%" not in paper.read_text()
    for table in [Path("again.csv"), *Path().glob("*/*.csv")]:
        with table.open(newline="", encoding="utf-8") as file:
            cells = [cell for row in csv.reader(file) for cell in row]
        assert not [cell for cell in cells if cell.startswith(("=", "@", "-1%"))], table
