"""noctule-batsim's command line, and what it says where Batsim would abort or fall silent."""

import json
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
import zmq

from noctule.cli.batsim import main, parse
from noctule.model.errors import InputError

from .dropin_tools import RECORDINGS, at_once, endpoint, jobs_of, talk

DELAY = {"type": "delay", "delay": 5}
PFS = {"type": "parallel_homogeneous_pfs", "bytes_to_read": 0, "bytes_to_write": 1e9}
DYNAMIC = "--enable-dynamic-jobs"


@pytest.fixture
def files(root, tmp_path, monkeypatch):
    """32 hosts, of which 6 is the sleep state, and one store. Job 3 comes at time 50."""
    monkeypatch.chdir(tmp_path)
    jobs = [{"id": i, "subtime": 0, "res": 2, "profile": "delay"} for i in (1, 2)]
    jobs.append({"id": 3, "subtime": 50, "res": 1, "profile": "write"})
    workload = {"nb_res": 4, "jobs": jobs, "profiles": {"delay": DELAY, "write": PFS}}
    (tmp_path / "w.json").write_text(json.dumps(workload))
    return ["-p", str(root / "platforms/energy.xml"), "-w", "w.json"]


def script(first=(), later=()):
    """Decisions for the first submissions, and for that of job 3."""

    def decide(request):
        submitted = [e["data"]["job_id"] for e in request["events"] if e["type"] == "JOB_SUBMITTED"]
        return first if "w0!1" in submitted else later if submitted == ["w0!3"] else ()

    return at_once(decide)


def execute(job, alloc, **more):
    return "EXECUTE_JOB", {"job_id": f"w0!{job}", "alloc": alloc, **more}


def pstate(hosts, state):
    return "SET_RESOURCE_STATE", {"resources": hosts, "state": str(state)}


def kill(job):
    return "KILL_JOB", {"job_ids": [f"w0!{job}"]}


def register(job, profile="delay", **more):
    fields = {"id": f"w0!{job}", "subtime": 0, "res": 1, "profile": profile}
    return "REGISTER_JOB", {"job_id": f"w0!{job}", "job": fields | more}


FIRST, SECOND, THIRD = execute(1, "0-1"), execute(2, "2-3"), execute(3, "0")
FINISHED = "NOTIFY", {"type": "registration_finished"}
# message: (decisions at time 0, decisions at time 50, flags)
MISTAKES = {
    "job w0!2 got host 1, where job w0!1 runs": ([FIRST, execute(2, "1-2")],),
    r"job w0!1 asks for 2 hosts and got 3 \(0-2\)": ([execute(1, "0-2")],),
    "there is no host 40": ([execute(1, "0 40")],),
    "'0,1' is not a set of hosts": ([execute(1, "0,1")],),
    "there is no job 'w0!9'": ([execute(9, "0")],),
    "w0!1 is not waiting: it is RUNNING": ([FIRST, execute(1, "2-3")],),
    "REJECT_JOB.*is not waiting": ([FIRST, ("REJECT_JOB", {"job_id": "w0!1"})],),
    "w0!3 is not waiting: it is not submitted": ([THIRD],),
    "w0!1 has not started": ([kill(1)],),
    "at time 50: job w0!1 no longer exists": ([FIRST], [kill(1)]),
    "a place from 0 to 0": ([execute(1, "0", mapping={"0": "0", "1": "1"})],),
    "label 'pfs' is mapped to 5, not a store": ([], [execute(3, "0", storage_mapping={"pfs": 5})]),
    "additional_io_job is not modelled": ([execute(1, "0-1", additional_io_job={})],),
    "missing required field `alloc`": ([("EXECUTE_JOB", {"job_id": "w0!1"})],),
    "START_JOB.*there is no such event": ([("START_JOB", {})],),
    "the time 20.0 is not in the future": ([], [("CALL_ME_LATER", {"timestamp": 20})]),
    "holds a double quote": ([("SET_JOB_METADATA", {"job_id": "w0!1", "metadata": '"'})],),
    "power states are off; add --energy": ([pstate("0", 1)],),
    "energy is not accounted": ([("QUERY", {"requests": {"consumed_energy": {}}})],),
    "got host 0, which is switching off": ([pstate("0", 6), FIRST], [], "-E"),
    "got host 0, which is sleeping": ([pstate("0", 6)], [FIRST], "-E"),
    "where it sleeps: a job runs on it": ([FIRST, pstate("0", 6)], [], "-E"),
    "host 0 cannot go to power state 7": ([pstate("0", 7)], [], "-E"),
    "add --enable-dynamic-jobs": ([register(4)],),
    "job w0!1 already exists": ([register(1)], [], DYNAMIC),
    "names the profile 'other'": ([register(4, "other")], [], DYNAMIC),
    "add --enable-profile-reuse": ([FIRST], [register(4)], DYNAMIC),
    "after registration_finished": ([FINISHED, register(4)], [], DYNAMIC),
    "deadlock at time 50: .*neither started nor rejected w0!2, w0!3": ([FIRST],),
    "deadlock.*never sent the NOTIFY registration_finished": ([FIRST, SECOND], [THIRD], DYNAMIC),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_named(message, files, tmp_path, capsys):
    decisions, flags = MISTAKES[message][:2], MISTAKES[message][2:]
    assert talk([*files, *flags], script(*decisions), "out").status == 1
    assert re.fullmatch(f"noctule-batsim: .*{message}.*\n", capsys.readouterr().err)
    assert not (tmp_path / "out_schedule.csv").exists()


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (b"{", "the reply is not JSON"),
        (b'{"now": 0}', "missing required field `events`"),
        (b'{"now":0,"events":[{"timestamp":1,"type":"X","data":{}}]}', "after the reply's now"),
    ],
)
def test_a_broken_reply_is_named(reply, message, files, capsys):
    assert talk(files, lambda _: reply, "out").status == 1
    assert message in capsys.readouterr().err


def test_a_failed_run_keeps_its_jobs_and_none_of_an_earlier_runs_files(files, tmp_path):
    assert talk([*files, "-E"], script([FIRST, SECOND], [THIRD]), "new/out").status == 0
    assert len(list(tmp_path.glob("new/out_*.csv"))) == 5
    assert talk([*files, "--disable-machine-state-tracing"], script([FIRST]), "new/out").status == 1
    assert [path.name for path in tmp_path.glob("new/*")] == ["out_jobs.csv"]
    assert list(jobs_of("new/out")) == ["w0!1"]


def test_a_scheduler_that_leaves_ends_the_run(files, capsys):
    with endpoint() as address, ThreadPoolExecutor() as pool:
        status = pool.submit(main, [*files, "-s", address])
        with zmq.Context() as context, context.socket(zmq.REP) as socket:
            socket.rcvtimeo, socket.linger = 60_000, 0
            socket.bind(address)
            socket.recv()
    assert status.result() == 1
    assert "left before the end" in capsys.readouterr().err


def test_roles_and_the_configuration_reach_the_scheduler(files, tmp_path):
    (tmp_path / "config").write_text("depth = 2")
    flags = ["-r", "node-100,node-101:storage", "--mmax", 8, "--sched-cfg-file", "config"]
    begins = talk([*files, *flags], script(), "out").told[0]["data"]
    assert [(store["id"], store["name"]) for store in begins["storage_resources"]] == [
        (8, "node-100"),
        (9, "node-101"),
        (10, "pfs"),
    ]
    assert begins["config"]["sched-config"] == "depth = 2"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--enable-redis", "--enable-redis is not supported: drop it"),
        ("-W flow.dax", "-W is not supported: workflows"),
        ("--sg-cfg network/model:CM02", "--sg-cfg is not supported"),
        ("--no-sched", "use `noctule run`"),
        ("--enable-profile-reuse", "needs --enable-dynamic-jobs"),
        ("--mmax 99", "99 compute hosts are asked for, and it has 32"),
        ("-r node-100", "as HOST,HOST:ROLE"),
        ("-m nobody", "no host is named 'nobody'"),
        ("-w absent.json", "absent.json: cannot be read"),
        ("-s 28000", "give --socket-endpoint as in"),
        ("-e w.json/out", "cannot be written"),
        ("-w smpi.json", "smpi.json, job '1': .*'smpi'.*real Batsim"),
        ("--events events", "events, line 1: .*--forward-unknown-events"),
    ],
)
def test_bad_input_is_refused_before_any_connection(flags, message, files, tmp_path, capsys):
    smpi = json.dumps({"type": "smpi", "trace": "traces.txt"})
    text = (tmp_path / "w.json").read_text()
    (tmp_path / "smpi.json").write_text(text.replace(json.dumps(DELAY), smpi))
    (tmp_path / "events").write_text('{"type": "storm", "timestamp": 3}')
    with endpoint() as address:
        assert main([*files, "-q", "-s", address, *flags.split()]) == 2
    assert re.search(message, capsys.readouterr().err)


def test_every_flag_of_batsim_is_taken_or_refused_by_name(real_batsim):
    text = subprocess.run([real_batsim, "--help"], capture_output=True, text=True).stdout
    declared = re.findall(r"^  (-[-\w]+(?:, -[-\w]+)?)((?: \(?<[^>]+>)*)", text, re.MULTILINE)
    assert len(declared) > 30
    for names, values in declared:
        for flag in set(names.replace(",", " ").split()) - {"-h", "--help", "--version"}:
            value = "quiet" if flag in ("-v", "--verbosity") else "1"
            try:
                parse(["-p", "p.xml", flag, *[value] * values.count("<")])
            except InputError as error:
                assert str(error).startswith(f"{flag} is not supported: ")


def test_the_execution_context_is_batsims(real_batsim, capsys, monkeypatch):
    monkeypatch.chdir(RECORDINGS / "01_delay")
    flags = [
        "-p",
        "platform.xml",
        "-w",
        "workload.json",
        "-e",
        "a/b",
        "-s",
        "ipc://s",
        "--dump-execution-context",
    ]
    assert main(flags) == 0
    theirs = subprocess.run([real_batsim, *flags], capture_output=True, check=True).stdout
    assert json.loads(capsys.readouterr().out) == json.loads(theirs)


def test_what_batsim_aborts_on_for_no_good_reason_runs(files):
    def profile(name, **fields):
        return "REGISTER_PROFILE", {"workload_name": "w0", "profile_name": name, "profile": fields}

    decisions = [
        profile("nothing", type="delay", delay=0),
        profile("twice", type="composed", seq=["nothing", "delay"], repeat=2),
        *(register("flow0", "twice"), execute("flow0", "9"), FIRST, SECOND, FINISHED),
    ]
    assert talk([*files, DYNAMIC], script(decisions, [THIRD]), "out").status == 0
    assert jobs_of("out")["w0!flow0"]["execution_time"] == "10.000000"
