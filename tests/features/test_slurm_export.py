"""The export, against stand-ins for Slurm's commands that serve a real recording."""

import os
import re
import shutil
import subprocess
from datetime import UTC, datetime, timedelta

import pytest

from noctule import InputError, simulate
from noctule.features.slurm import export
from noctule.features.slurm.aliases import Aliases
from noctule.features.slurm.export import export_slurm

SINCE, UNTIL = datetime(2025, 3, 3, 9, tzinfo=UTC), datetime(2025, 3, 3, 13, tzinfo=UTC)
TABLES = {"assoc": "assoc", "qos": "qos", "event": "events", "reservation": "reservations"}
SECRETS = """
# Ask secret before changing this
AccountingStoragePass=secret
StoragePass=secret
SlurmctldHost=secret
Licenses=secret:4
JobSubmitPlugins=secret
PriorityWeightTRES=license/secret=0
SchedulerParameters=requeue_delay=secret
NodeName=secret1 NodeAddr=secret CPUs=1 Features=secret Gres=secret:secret:1 Reason="a secret"
DownNodes=secret1 Reason="a secret"
PartitionName=secret Nodes=secret1 AllowGroups=secret QOS=secret
Include /secret/more.conf
"""


class Site:
    def __init__(self, folder):
        self.folder, self.calls, self.refused, self.private = folder, [], "", "none"
        header, *lines = (folder / "jobs.sacct").read_text().splitlines()
        self.jobs = [dict(zip(header.split("|"), line.split("|"), strict=True)) for line in lines]

    def run(self, command, env, **_):
        assert env["TZ"] == "UTC" and "SACCT_FORMAT" not in env
        self.calls.append(command)
        if self.refused in command:
            return subprocess.CompletedProcess(command, 1, "", "Access/permission denied")
        return subprocess.CompletedProcess(command, 0, self.answer(*command), "")

    def answer(self, program, *words):
        if program == "sinfo":
            return (self.folder / "sinfo.txt").read_text()
        if program == "sacctmgr":
            assert "show" in words
            if name := TABLES.get(words[-1] if len(words) < 3 else words[2]):
                return (self.folder / f"{name}.txt").read_text()
            return f"PrivateData = {self.private}" if "config" in words else "None"
        if "--helpformat" in words:
            return " ".join(self.jobs[0])
        flags = dict(word[2:].partition("=")[::2] for word in words)
        return "".join(
            "".join(job.get(name, "") + flags["delimiter"] for name in flags["format"].split(","))
            + "\n"
            for job in self.jobs
            if job["Eligible"] <= flags["endtime"] and job["End"] >= flags["starttime"]
        )


@pytest.fixture
def site(root, tmp_path, monkeypatch):
    made = Site(shutil.copytree(root / "workloads/slurm-export", tmp_path / "site"))
    monkeypatch.setattr(subprocess, "run", made.run)
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    monkeypatch.setattr(export, "SLICE", timedelta(minutes=25))
    monkeypatch.setenv("SLURM_CONF", str(made.folder / "slurm.conf"))
    monkeypatch.setenv("SACCT_FORMAT", "jobid")
    return made


@pytest.mark.parametrize("keep", [False, True])
def test_the_export_replays_as_the_recording_does(site, tmp_path, keep):
    done = export_slurm(tmp_path / "out", SINCE, UNTIL, keep_names=keep)
    assert (done.rows, done.skipped) == (len(site.jobs), {})
    assert sum("--allusers" in call for call in site.calls) == 10
    exported, recorded = simulate(tmp_path / "out"), simulate(site.folder, since="2025-03-03T09:00")
    columns = ["job_id", "starting_time", "allocated_resources"]
    assert exported.jobs[columns].equals(recorded.jobs[columns])
    assert ("bio" in exported.summary["mean_wait_by_account"]) == keep


def test_no_name_and_no_free_text_is_left(site, tmp_path):
    with (site.folder / "slurm.conf").open("a") as conf:
        conf.write(SECRETS)
    site.jobs[0] |= {
        "JobName": "a|secret\n1|secret",
        "SubmitLine": "sbatch --mem=secret\n|",
        "State": "CANCELLED by 31337",
        "Constraints": "secret&[secret*2|secret]",
        "ReqTRES": "cpu=2,license/secret=1,gres/gpu:secret=1,gres/secret=1",
    }
    done = export_slurm(tmp_path / "out", SINCE, UNTIL)
    assert "more.conf" in done.warnings[0]
    names = r"secret|31337|\b(u[1-4]|bio|phys|few|urgent|oracle|course|maint|disk|lab|[cg][\d\[])\b"
    for file in (tmp_path / "out").iterdir():
        assert not re.search(names, file.read_text()), file.name
    assert simulate(tmp_path / "out").summary["jobs"] == len(site.jobs)


def test_what_may_not_be_read_is_skipped_and_named(site, tmp_path):
    site.refused, site.private = "qos", "events,usage"
    done = export_slurm(tmp_path / "out", SINCE, UNTIL)
    assert done.skipped == {
        "qos.txt": "sacctmgr failed: Access/permission denied.",
        "events.txt": "PrivateData=events hides it from you.",
    }
    assert "Without qos.txt, events.txt" in str(simulate(tmp_path / "out").summary)


@pytest.mark.parametrize(
    ("fault", "message"),
    [({"private": "jobs"}, "only your own jobs"), ({"refused": "--allusers"}, "sacct failed")],
)
def test_without_all_the_jobs_an_earlier_export_stays(site, tmp_path, fault, message):
    export_slurm(out := tmp_path / "out", SINCE, UNTIL)
    before = (out / "jobs.sacct").read_text()
    vars(site).update(fault)
    with pytest.raises(InputError, match=message):
        export_slurm(out, SINCE, UNTIL, overwrite=True)
    assert (out / "jobs.sacct").read_text() == before


def test_only_its_own_folder_is_replaced(site, tmp_path):
    export_slurm(out := tmp_path / "out", SINCE, UNTIL)
    with pytest.raises(InputError, match="--overwrite"):
        export_slurm(out, SINCE, UNTIL)
    export_slurm(out, SINCE, UNTIL, overwrite=True)
    with pytest.raises(InputError):
        export_slurm(site.folder, SINCE, UNTIL, overwrite=True)
    assert "u1" in (site.folder / "jobs.sacct").read_text()


def test_a_node_keeps_its_alias_in_any_list():
    aliases = Aliases(keep=False)
    assert aliases.nodes("r[1-2]n[09-10],login") == "node[1-5]"
    assert aliases.nodes("login,r2n[09-10]") == "node5,node[3-4]"
    assert aliases.nodes("None assigned") == "None assigned"
