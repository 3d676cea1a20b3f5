"""Ctrl-C is one line, huge names are cut, and hints can be pasted into a shell."""

import shlex
import subprocess
import sys

import pytest

from noctule import InputError, simulate
from noctule.cli import COMMANDS
from noctule.model.errors import first_few
from tests.tools import invoke

LOG = "id,submit,nodes,runtime\n1,0,1,10\n"
CTRL_C = """
import os, signal
from noctule.formats import files
from noctule.cli import batsim, main
signal.signal(signal.SIGINT, signal.default_int_handler)
files.open = lambda *_: os.kill(os.getpid(), signal.SIGINT)
raise SystemExit({}.main())
"""


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "log.csv").write_text(LOG)


def python(script, *arguments):
    command = [sys.executable, "-c", script, *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=200)


def noctule(*arguments):
    return python("from noctule.cli.main import main; main()", *arguments)


@pytest.mark.parametrize(
    ("program", "command"),
    [("main", "run log.csv"), ("main", "workload describe log.csv"), ("batsim", "-p log.csv")],
)
def test_ctrl_c_is_one_line(program, command):
    done = python(CTRL_C.format(program), *command.split())
    assert (done.returncode, done.stderr) == (130, "Interrupted.\n")


@pytest.mark.parametrize("word", ["x", "x y", "x\n"])
def test_a_huge_name_is_cut_and_the_cure_stays(word, tmp_path):
    name = (word * 10**6).replace("\n", "\\n")
    job = f'{{"id": 1, "subtime": 0, "res": 1, "profile": "{name}"}}'
    (tmp_path / "w.json").write_text(f'{{"nb_res": 1, "jobs": [{job}], "profiles": {{}}}}')
    with pytest.raises(InputError, match=r"^w.json") as caught:
        simulate("w.json")
    assert len(str(caught.value)) < 1000
    assert str(InputError(f"{word * 10**6}; rename it.")).endswith("; rename it.")
    assert len(first_few([word * 10**6])) < 1000


def test_a_huge_argument_is_cut():
    done = noctule("advise", "checkpoint", "--nodes", "x" * 50_000)
    assert done.returncode == 2 and len(done.stderr) < 1000


@pytest.mark.parametrize("out", ["my run", "it's $HOME;"])
def test_the_hint_is_a_command_that_a_shell_reads_back(out):
    hint = noctule("run", "log.csv", "--nodes", "1", "--out", out).stderr.split("draw it: ")[1]
    assert shlex.split(hint) == ["noctule", "report", out, "--out", f"{out}-report"]


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help_and_points_to_it(command):
    assert invoke(command, "--help").stdout.startswith(f"usage: noctule {command}")
    with pytest.raises(InputError, match=f"See noctule {command} --help"):
        invoke(command, "-Z")


@pytest.mark.parametrize(
    "words",
    [
        "log.csv --nodes 1 other.csv --json",
        "--json --nodes=1 --validate log.csv other.csv -o -dash",
        "--nodes 1 --json -oshort -- log.csv -log.csv",
    ],
)
def test_flags_and_files_come_in_any_order(words, tmp_path):
    for name in "other.csv", "-log.csv":
        (tmp_path / name).write_text(LOG)
    assert '"jobs": 2' in invoke("run", *words.split()).stdout


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("rnu", "Did you mean run"),
        ("report x --titel y", "Did you mean --title"),
        ("advise folding --io-nodes 1", "required: --compute-nodes"),
        ("advise checkpoint --checkpoint-cost soon", "^--checkpoint-cost: "),
        ("serve --nodes 4", "does not apply to noctule serve"),
    ],
)
def test_a_wrong_command_line_is_one_message(words, message):
    with pytest.raises(InputError, match=message):
        invoke(*words.split())
