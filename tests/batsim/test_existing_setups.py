"""pybatsim in both directions, batsched, and the robin file."""

import json
import shlex
import subprocess
from dataclasses import replace

import pytest
from pytest import approx

from noctule import DecisionError, InputError, SimulationError, read_workload, simulate
from noctule.cli.batsim import main
from noctule.formats.batsim_workload import write_batsim_workload
from noctule.generators.platforms import platform_xml

from .dropin_tools import PATIENCE, column, endpoint, jobs_of, rows, running

THEIRS = """
from batsim.batsim import BatsimScheduler
from procset import ProcSet

class OneByOne(BatsimScheduler):
    def onSimulationBegins(self):
        self.queue, self.busy = [], False

    def onJobSubmission(self, job):
        self.queue.append(job)

    def onJobCompletion(self, job):
        self.busy = False

    def onNoMoreEvents(self):
        if self.queue and not self.busy:
            job, first = self.queue.pop(0), self.options.get("first", 0)
            self.bs.consume_time(self.options.get("think", 0))
            job.allocation = ProcSet((first, first + job.requested_resources - 1))
            self.bs.execute_jobs([job])
            self.busy = True
"""


@pytest.fixture
def theirs(tmp_path):
    """A pybatsim scheduler, and three jobs of 10 s on 2 of 4 nodes."""
    jobs = [{"id": i, "subtime": 0, "res": 2, "profile": "p"} for i in range(3)]
    workload = {"nb_res": 4, "jobs": jobs, "profiles": {"p": {"type": "delay", "delay": 10}}}
    (tmp_path / "w.json").write_text(json.dumps(workload))
    (tmp_path / "oneByOne.py").write_text(THEIRS)
    return {"workload": tmp_path / "w.json", "policy": tmp_path / "oneByOne.py"}


def write_inputs(log, count, folder):
    """The first jobs of a log as Batsim's files. No store: easyBackfill would compute on it."""
    workload = read_workload(log)
    write_batsim_workload(replace(workload, jobs=workload.jobs[:count]), folder / "w.json")
    (folder / "p.xml").write_text(platform_xml(workload.nodes, stores=()))
    return folder / "p.xml", folder / "w.json"


def pair(scheduler, files, prefix, *flags, simulator=None):
    """Run a scheduler's command against a program, or against noctule-batsim in this process.

    Gives both exit statuses, and what the scheduler printed.
    """
    log = prefix.with_suffix(".log")
    with endpoint() as address, log.open("w") as file:
        arguments = ["-p", files[0], "-w", files[1], "-e", prefix, "-s", address, "-q", *flags]
        with running(*scheduler, "-s", address, log=file) as process:
            if simulator:
                with running(simulator, *arguments, "--disable-schedule-tracing") as other:
                    status = other.wait(PATIENCE)
            else:
                status = main(list(map(str, arguments)))
            return process.wait(PATIENCE), status, log.read_text()


def starts(run):
    return dict(zip("w0!" + run.jobs.job_id, run.jobs.starting_time, strict=True))


def launcher(scheduler, *flags):
    return ["pybatsim", scheduler, "-v", "error", "-t", 1000 * PATIENCE, *flags]


@pytest.mark.parametrize("backend", ["embedded", "batsim"])
def test_a_pybatsim_scheduler_runs_unmodified_with_its_options(backend, theirs, request):
    if backend == "batsim":
        request.getfixturevalue("real_batsim")
    run = simulate(**theirs, backend=backend, options='{"first": 1, "think": 2}')
    assert list(run.jobs.starting_time) == approx([2, 14, 26], abs=1e-5)
    assert set(run.jobs.allocated_resources) == {"1-2"}


def test_a_store_that_is_taken_for_a_node_is_reported(root):
    files = {"workload": root / "workloads/sample.swf", "platform": root / "platforms/pfs.xml"}
    (warning,) = simulate(**files, policy="pybatsim:easyBackfill").summary["warnings"]
    assert "held another number of compute nodes than they asked for" in warning


def test_options_come_from_a_file_too(theirs, tmp_path):
    (tmp_path / "options.json").write_text('{"think": 1}')
    run = simulate(**theirs, options_file=tmp_path / "options.json")
    assert run.summary["makespan"] == approx(33, abs=1e-6)


def test_a_pybatsim_schedulers_faults_are_named(theirs):
    with pytest.raises(DecisionError, match="EXECUTE_JOB at time 0: there is no host 8"):
        simulate(**theirs, options={"first": 7})
    with pytest.raises(InputError, match="--predictor needs a Noctule policy"):
        simulate(**theirs, predictor="perfect")
    with pytest.raises(SimulationError, match="never sent the NOTIFY registration_finished"):
        simulate(**theirs, enable_dynamic_jobs=True)
    with pytest.raises(InputError, match="--options applies only to a pybatsim scheduler"):
        simulate(theirs["workload"], options="{}")


def test_easy_backfill_gives_the_starts_recorded_on_batsim(root, tmp_path):
    """With its own launcher on noctule-batsim, and inside `simulate`."""
    files = write_inputs(root / "workloads/sample.swf", None, tmp_path)
    recorded = json.loads((root / "tests/data/easy_backfill_starts.json").read_text())
    assert pair(launcher("easyBackfill"), files, tmp_path / "out")[:2] == (0, 0)
    inside = simulate(root / "workloads/sample.swf", policy="pybatsim:easyBackfill")
    for found in column(tmp_path / "out", "starting_time"), starts(inside):
        assert found == approx({f"w0!{key}": start for key, start in recorded.items()}, abs=1e-4)


@pytest.mark.parametrize("name", ["batsched", "pybatsim"])
def test_2000_kth_jobs_start_as_on_real_batsim(name, kth, real_batsim, tmp_path, request):
    scheduler = launcher("easyBackfill")
    if name == "batsched":
        scheduler = [request.getfixturevalue(name), "-v", "easy_bf_fast", "--verbosity", "silent"]
    files, ours, real = write_inputs(kth, 2000, tmp_path), tmp_path / "ours", tmp_path / "real"
    assert pair(scheduler, files, ours)[:2] == (0, 0)
    assert pair(scheduler, files, real, simulator=real_batsim)[:2] == (0, 0)
    assert len(jobs_of(real)) == 2000
    assert column(ours, "starting_time") == approx(column(real, "starting_time"), abs=2e-6)


@pytest.mark.parametrize("simulator", ["noctule-batsim", "batsim"])
def test_a_policy_under_the_launcher_gives_the_embedded_run(simulator, root, tmp_path, request):
    program = request.getfixturevalue("real_batsim") if simulator == "batsim" else None
    files = write_inputs(root / "workloads/sample.swf", 150, tmp_path)
    (tmp_path / "failures.csv").write_text("time,node,downtime\n20000.5,0,600\n50000.5,3,600\n")
    settings = {"order": "spf", "failures": str(tmp_path / "failures.csv")}
    options = json.dumps(settings | {"out": str(tmp_path / "run")})
    command = launcher(root / "schedulers/underPybatsim.py", "-o", options, "--protect")
    *statuses, printed = pair(
        command, files, tmp_path / "out", "--enable-dynamic-jobs", simulator=program
    )
    assert statuses == [0, 0], printed
    assert "Job submitted: 150 , scheduled: 150" in printed
    embedded = simulate(files[1], platform=files[0], out=tmp_path / "embedded", **settings)
    assert len(embedded.attempts) > 150
    assert rows(tmp_path / "run/attempts.csv") == rows(tmp_path / "embedded/attempts.csv")


def test_under_the_launcher_a_fault_is_one_message_and_stops_both(root, tmp_path):
    files = write_inputs(root / "workloads/sample.swf", 5, tmp_path)
    options = json.dumps({"platform": str(root / "platforms/pfs.xml")})
    command = launcher(root / "schedulers/underPybatsim.py", "-o", options)
    *statuses, printed = pair(command, files, tmp_path / "out")
    assert statuses == [2, 1]
    assert "its hosts are not those that Batsim simulates" in printed
    assert "Traceback" not in printed


def test_the_robin_file(root, tmp_path):
    """Does what robin does: asks the simulator for its context, then starts both commands."""
    for folder in "platforms", "workloads":
        (tmp_path / folder).symlink_to(root / folder)
    with endpoint() as address:
        text = (root / "expe/robin.yaml").read_text().replace("tcp://127.0.0.1:28000", address)
        keys = dict(line.split(": ", 1) for line in text.splitlines() if line[0] != "#")
        simulator, scheduler = (shlex.split(keys[key]) for key in ("batcmd", "schedcmd"))
        asked = [*simulator, "--dump-execution-context"]
        context = json.loads(subprocess.check_output(asked, cwd=tmp_path))
        assert (context["socket_endpoint"], context["external_scheduler"]) == (address, True)
        assert context["export_prefix"].startswith(keys["output-dir"])
        with running(*simulator, cwd=tmp_path) as one, running(*scheduler, cwd=tmp_path) as other:
            assert (other.wait(PATIENCE), one.wait(PATIENCE)) == (0, 0)
    embedded = simulate(root / "workloads/profiles.json", platform=root / "platforms/pfs.xml")
    assert column(tmp_path / "out/robin/out", "starting_time") == approx(starts(embedded), abs=1e-5)
