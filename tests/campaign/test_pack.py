import json
import os
import re
import shutil
import subprocess
import sys
from zipfile import ZipFile

import pytest

from noctule import InputError, simulate
from noctule.campaign import Campaign, cpu_hours, pack

pytestmark = pytest.mark.usefixtures("unrendered")


def repeat(archive, packed, place):
    """The second command, with the pack's own wheel in place of a fresh environment."""
    ZipFile(archive).extractall(place)
    top = place / archive.stem
    ZipFile(next(top.glob("*.whl"))).extractall(top / "site")
    (program := top / "env" / "bin" / "noctule").parent.mkdir(parents=True)
    program.write_text(
        f"#!{sys.executable}\nimport sys\nsys.path.insert(0, {str(top / 'site')!r})\n"
        "from noctule.cli.main import main\nmain()\n"
    )
    program.chmod(0o755)
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    command = ["sh", "-c", packed.commands[1]]
    return subprocess.run(command, cwd=top, env=environment, capture_output=True, text=True)


def texts(archive):
    with ZipFile(archive) as files:
        return {n: files.read(n) for n in files.namelist() if not n.endswith(".whl")}


def test_a_campaign_repeats_once_its_project_is_gone(home, tmp_path, monkeypatch):
    (data := tmp_path / "data").mkdir()
    shutil.move(home / "log.swf", data)
    (home / "notes.txt").write_text("private")
    (home / "bonus.txt").write_text("7")
    (home / "deeper.py").write_text("import numpy\nBONUS = int(open('bonus.txt').read())\n")
    (home / "c.toml").write_text(
        f'[run]\nworkload = "{data}/log.swf"\npolicy = "mine.py"\n[grid]\nseed = [1, 2]'
    )
    monkeypatch.chdir(home)
    Campaign.from_file("c.toml").run("out", workers=1, report=False)
    packed = pack("out", archive := tmp_path / "paper.zip")
    inputs = {name for name in packed.files if name.startswith("project/")}
    assert inputs == {"project/data/log.swf", "project/home/"} | {
        f"project/home/{name}"
        for name in ("c.toml", "mine.py", "helper.py", "deeper.py", "bonus.txt")
    }
    assert len(packed.users) == 20
    assert not [name for name, text in texts(archive).items() if str(tmp_path).encode() in text]
    *pins, wheel = texts(archive)["paper/requirements.txt"].decode().split()
    assert all(re.fullmatch(r"[\w-]+==[\w.]+", pin) for pin in pins) and wheel.startswith("./")
    monkeypatch.chdir(tmp_path)
    shutil.rmtree(home), shutil.rmtree(data)
    done = repeat(archive, packed, tmp_path / "elsewhere")
    assert done.returncode == 0 and "The results are the same." in done.stderr, done.stderr


def test_a_run_repeats_elsewhere(home, tmp_path):
    simulate(home / "log.swf", policy=home / "mine.py", seed=4, out=home / "run")
    packed = pack(home / "run", archive := tmp_path / "one.zip")
    assert not [name for name, text in texts(archive).items() if str(home).encode() in text]
    shutil.rmtree(home)
    done = repeat(archive, packed, tmp_path / "elsewhere")
    assert done.returncode == 0 and "The results are the same." in done.stdout, done.stderr


def test_it_replaces_only_a_pack_and_refuses_changed_inputs(home, noctule):
    simulate(home / "log.swf", out=home / "run")
    shown, messages = noctule("pack", home / "run", "--dry-run", "-o", home / "a.zip")
    assert "project/log.swf" in shown and "20 users" in messages and not (home / "a.zip").exists()
    pack(home / "run", home / "a.zip")
    with pytest.raises(InputError, match="add --overwrite"):
        pack(home / "run", home / "a.zip")
    pack(home / "run", home / "a.zip", overwrite=True)
    with ZipFile(home / "b.zip", "w") as other:
        other.writestr("b/README.md", "Mine.")
    with pytest.raises(InputError, match="stays untouched"):
        pack(home / "run", home / "b.zip", overwrite=True)
    (home / "log.swf").write_text("")
    with pytest.raises(InputError, match=r"log\.swf: has changed"):
        pack(home / "run")


def test_a_swept_recipe_is_packed_and_a_changed_figure_is_found(home, root):
    from noctule.campaign.repeat import campaign_difference

    shutil.copy(root / "workloads" / "poisson.toml", home)
    (home / "c.toml").write_text('[run]\nworkload = "poisson.toml"\n[grid]\n"workload.jobs" = [20]')
    Campaign.from_file(home / "c.toml").run(home / "out", workers=1, report=False)
    assert "project/poisson.toml" in pack(home / "out").files
    shutil.copytree(home / "out", home / "edited")
    outcome = json.loads((file := next(home.glob("edited/runs/*.json"))).read_text())
    assert cpu_hours(home / "out") == outcome["cpu_seconds"] / 3600 > 0
    assert not campaign_difference(home / "out", home / "edited")
    outcome["summary"]["mean_wait"] += 1e-6
    file.write_text(json.dumps(outcome))
    assert "mean_wait was" in campaign_difference(home / "out", home / "edited")


def test_it_names_a_single_user(tmp_path, noctule):
    (log := tmp_path / "log.csv").write_text("submit,nodes,runtime,user\n0,1,5,ann\n")
    simulate(log, nodes=1, out=tmp_path / "run")
    assert "1 user (ann)" in noctule("pack", tmp_path / "run", "--dry-run")[1]
