"""Noctule removes only what the same command wrote, and refuses before it starts to work."""

import shutil
import socket
import sys
from pathlib import Path

import pytest

from noctule import InputError, simulate
from noctule.batsim.session import listen
from noctule.campaign import Study
from noctule.charts.page import Page
from noctule.cli import batsim
from noctule.formats.batsim_outputs import HOST_STATES, Outputs, clear_outputs, write_outputs
from tests.inputs.readers import ROOT
from tests.inputs.test_writing import RECORDING, contents, here, noctule  # noqa: F401

pytestmark = pytest.mark.usefixtures("here", "unrendered")
FORMAT_1 = ROOT / "tests/data/format1"
CAMPAIGN = "campaign two.toml --workers 1 --out proj"
FOLDERS = [
    "run log.swf",
    "rerun run",
    "report run",
    "demo",
    "workload describe log.swf",
    "advise checkpoint --mtbf 10y --nodes 2000 --checkpoint-cost 5m",
    "advise frequency --measure 1,100,50 --measure 2,60,90",
    "advise walltime past.txt",
]
FILES = [
    *(f"workload convert log.swf --out my.{end}" for end in ("swf", "csv", "json", "sacct")),
    "workload convert log.swf --out my.swf.gz",
    "workload generate recipe.toml --out my.swf",
    "workload sessions log.swf --out my.json",
    "platform generate --nodes 4 --out my.xml",
]


def put(name, text="mine"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


def refused(command, match="untouched"):
    before = contents()
    with pytest.raises(InputError, match=match):
        noctule(command)
    assert contents() == before


@pytest.fixture(autouse=True)
def inputs(here):  # noqa: F811
    put("past.txt", "100\n200\n250\n900\n")
    put("two.toml", "[run]\nworkload = 'log.swf'\n[grid]\npolicy = ['fcfs', 'easy']\n")


@pytest.mark.parametrize(
    "command", [*FOLDERS, "serve -s ipc://s", "advise capacity log.swf --target mean_wait<1h"]
)
def test_files_named_like_ours_do_not_make_a_folder_ours(command):
    for name in ("manifest.json", "report.html", "demo-workload.swf"):
        put(f"proj/{name}", '{"format": 1}')
    refused(f"{command} --out proj --overwrite")
    put("proj/src/thesis.tex")
    refused(f"{command} --out proj --overwrite", "untouched: .*src")


@pytest.mark.parametrize("command", FOLDERS)
def test_an_earlier_output_is_replaced_until_something_is_added(command):
    noctule(f"{command} --out proj")
    refused(f"{command} --out proj", "add --overwrite")
    noctule(f"{command} --out proj --overwrite")
    put("proj/notes.csv")
    refused(f"{command} --out proj --overwrite", "untouched: notes.csv")


@pytest.mark.parametrize(
    "change",
    [
        lambda: put("run/attempts.csv"),
        lambda: put("run/jobs.csv"),
        lambda: put("run/.git/HEAD"),
        lambda: Path("run/empty").mkdir(),
        lambda: Path("run/link").symlink_to("nowhere"),
        lambda: noctule("report run --out run/report"),
    ],
)
def test_what_was_added_to_a_run_is_seen_before_the_workload_is_read(change):
    change()
    refused("run missing.swf --out run --overwrite")


def test_a_file_that_appears_during_the_run_is_kept():
    with pytest.raises(InputError, match="untouched: notes"):
        simulate("log.swf", out="run", overwrite=True, progress=lambda *_: put("run/notes"))
    assert Path("run/notes").exists()


def test_another_commands_results_stay():
    noctule("workload describe log.swf --out page")
    refused("report run --out page --overwrite", "results of `noctule workload describe`")
    refused("run log.swf --out page --overwrite")
    refused("report run --out run --overwrite")
    refused(CAMPAIGN.replace("proj", "run"))
    noctule("workload sessions log.swf --out my.json")
    refused("workload convert log.swf --out my.json --overwrite")


def test_an_input_stays_even_if_the_same_command_wrote_it():
    refused("run run/jobs.csv --nodes 64 --out run --overwrite", "holds the input")
    Path("link.csv").symlink_to("run/jobs.csv")
    refused("run link.csv --nodes 64 --out run --overwrite", "holds the input")
    shutil.copy(ROOT / "workloads/synthetic.sacct", "weeks.sacct")
    noctule("workload convert weeks.sacct --out my.swf")
    refused("workload convert my.swf --out my.swf --overwrite", "is the input")
    put("again.toml", "kind = 'resample'\nlog = 'my.swf'\nweeks = 2\n")
    refused("workload generate again.toml --out my.swf --overwrite", "is the input")


def test_a_run_of_format_1_is_ours():
    shutil.copytree(FORMAT_1 / "run", "old")
    put("old/power.csv")
    refused("run log.swf --out old --overwrite", "untouched: power.csv")
    Path("old/power.csv").unlink()
    noctule("run log.swf --out old --overwrite")
    assert Path("old/jobs.csv").read_bytes() == Path("run/jobs.csv").read_bytes()


@pytest.mark.parametrize("command", ["report run", "demo"])
def test_a_page_that_lost_its_hidden_files_is_ours(command):
    noctule(f"{command} --out page")
    for receipt in list(Path("page").rglob(".noctule")):
        receipt.unlink()
    put("page/figure.png")
    refused(f"{command} --out page --overwrite", r"untouched: figure.png\.")
    Path("page/figure.png").unlink()
    noctule(f"{command} --out page --overwrite")


@pytest.mark.parametrize("command", FILES)
def test_a_single_file_is_replaced_only_if_it_is_ours(command):
    noctule(command)
    refused(command, "add --overwrite")
    noctule(f"{command} --overwrite")
    name = command.split()[-1]
    put(name, Path("log.swf").read_text())
    refused(f"{command} --overwrite")


def test_a_campaign_leaves_other_files_alone_or_refuses():
    noctule(CAMPAIGN)
    [run, _] = sorted(path.parent for path in Path("proj/runs").glob("*/jobs.csv"))
    noctule(f"report {run} --out {run}/report")
    noctule(f"report {run} --out proj/page")
    put("proj/plot.png")
    noctule(CAMPAIGN)
    assert Path("proj/plot.png").exists() and Path("proj/page/report.html").exists()
    refused(f"report {run} --out proj --overwrite")
    run.with_suffix(".json").unlink()  # so it has to be made again
    refused(CAMPAIGN, "untouched: report")
    shutil.rmtree(run / "report")
    put("proj/means.tex")
    refused(CAMPAIGN, r"means.tex \(edited\)")


def test_a_copied_campaign_is_ours_but_not_a_page_that_was_added():
    noctule(CAMPAIGN.replace("proj", "first"))
    shutil.copytree("first", "proj", ignore=shutil.ignore_patterns(".*"))
    noctule(CAMPAIGN)
    shutil.rmtree("proj")
    shutil.copytree(FORMAT_1 / "campaign", "proj")
    put("proj/report.html")
    refused(CAMPAIGN, "untouched: report.html")


def test_a_study_does_not_write_over_a_table_of_the_users(monkeypatch, capsys):
    def study(*tables):
        with Study("A study") as study:
            for name in tables:
                study.page.table(name, simulate("log.swf").jobs)

    monkeypatch.setattr(sys, "argv", ["run.py", "--out", "proj", "--workers", "1"])
    study("first")
    put("proj/second.csv")
    with pytest.raises(SystemExit, match="2"):
        study("first", "second")
    assert "untouched: second.csv" in capsys.readouterr().err
    assert Path("proj/second.csv").read_text() == "mine"
    with pytest.raises(InputError, match="untouched"):
        Page("A page").write("proj", overwrite=True)


@pytest.mark.parametrize("name", ["jobs", "schedule", "consumed_energy"])
def test_the_stand_in_for_batsim_replaces_only_its_own_files(name, capsys):
    write_outputs(Outputs(seconds_in_state=dict.fromkeys(HOST_STATES, 0.0)), "my", complete=True)
    put(f"my_{name}.csv")
    before = contents()
    files = ["-p", f"{RECORDING}/platform.xml", "-w", f"{RECORDING}/workload.json"]
    assert batsim.main([*files, "-e", "my", "-s", "ipc://s"]) == 2
    assert contents() == before and "untouched" in capsys.readouterr().err
    Path(f"my_{name}.csv").unlink()
    clear_outputs("my")
    assert not list(Path().glob("my_*"))


def test_the_results_of_a_real_batsim_stay():
    shutil.copytree(RECORDING, "real")
    before = contents()
    with pytest.raises(InputError, match=r"out_schedule.csv: is no earlier output"):
        clear_outputs("real/out")
    assert contents() == before


@pytest.mark.parametrize("name", ["notes.txt", "@notes"])
def test_a_socket_does_not_replace_a_file(name):
    put(name)
    refused(f"serve -s ipc://{name}")


def test_a_socket_replaces_only_a_dead_one():
    with socket.socket(socket.AF_UNIX) as dead:
        dead.bind("s")
    with listen("ipc://s"):
        first = Path("s").stat().st_ino
        refused("serve -s ipc://s", "another program is listening")
        assert Path("s").stat().st_ino == first
