"""Batsim 5: its recordings through a real socket, and whole runs against a stand-in."""

import csv
import json
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from random import Random

import pytest
import zmq
from pytest import approx

from noctule import Agent, InputError, JobSpec, NodeSet, SimulationError, State, Workload, simulate
from noctule.batsim.batsim_command import batsim_command
from noctule.batsim.protocol.batsim5 import Batsim5
from noctule.batsim.session import listen
from noctule.formats.batsim_profiles import UNTOLD
from noctule.formats.batsim_workload import read_batsim_workload
from noctule.model import decisions as d
from noctule.model import events as e
from noctule.model.profiles import Busy, Composed, Delay, Homogeneous
from noctule.policies.fcfs import Fcfs
from noctule.simulation.serve import serve

from . import batsim5_stand_in
from .batsim5_stand_in import RECORDINGS, Rules, messages


def replay(case, endpoint, *, workload_readable=False, submit_at_once=False):
    """Play Batsim's side of a recording. Gives the decisions of each reply."""
    greeting, *requests = (m["body"] for m in messages(case) if m["from"] == "batsim")
    if workload_readable:
        begins = requests[0]["events"][0]["event"]
        begins["workloads"][0]["filename"] = str(RECORDINGS / case / "workload.json")
    if submit_at_once:
        requests[0]["events"] += requests.pop(1)["events"]
    rules, replies = Rules(), []
    with zmq.Context() as context, context.socket(zmq.REQ) as socket:
        socket.rcvtimeo, socket.linger = 20_000, 0
        socket.connect(endpoint)
        socket.send(bytes.fromhex(greeting))
        rules.hello(socket.recv())
        for body in requests:
            rules.request(body)
            socket.send(json.dumps(body).encode() + b"\0")
            replies.append(rules.reply(socket.recv()))
    return replies


def recorded_replies(case):
    bodies = [m["body"] for m in messages(case) if m["from"] == "scheduler"][1:]
    return [[(event["event_type"], event["event"]) for event in body["events"]] for body in bodies]


def only(kinds, replies):
    return [(kind, data) for reply in replies for kind, data in reply if kind.startswith(kinds)]


class Killer(Agent):
    def on_begin(self, cluster):
        def kill():
            for attempt in [a for a in cluster.running if a.job.id != "spared"]:
                cluster.kill(attempt.job)

        cluster.call_at(12.5, kill)


class Switcher(Agent):
    def on_begin(self, cluster):
        self.switch(cluster, 1, 2)
        cluster.nodes.withdraw(NodeSet("2-3"))
        cluster.call_at(40, lambda: self.switch(cluster, 0, 0))
        cluster.call_at(60, lambda: cluster.nodes.restore(NodeSet("2-3")))

    def switch(self, cluster, speed, sleep):
        cluster.nodes.set_pstate(NodeSet("1"), speed)
        cluster.nodes.set_pstate(NodeSet("2-3"), sleep, switches=True)


class OneAtATime(Fcfs):
    def decide(self, cluster):
        if cluster.waiting and not cluster.running:
            cluster.start(cluster.waiting[0])


@pytest.mark.parametrize("workload_readable", [True, False])
@pytest.mark.parametrize(
    ("case", "policy", "agent"),
    [
        ("a-fcfs-delay", Fcfs, Agent),
        ("b-parallel-sequence", OneAtATime, Agent),
        ("c-pfs-io", Fcfs, Agent),
        ("d-call-kill", Fcfs, Killer),
        ("f-power", Fcfs, Switcher),
        ("g-time-precision", Fcfs, Agent),
    ],
)
def test_serve_completes_the_recordings(case, policy, agent, workload_readable, tmp_path):
    endpoint = f"ipc://{tmp_path}/s"
    with ThreadPoolExecutor() as pool:
        played = pool.submit(replay, case, endpoint, workload_readable=workload_readable)
        jobs = serve(endpoint, policy=policy(), agents=[agent()], timeout=20).jobs
    with (RECORDINGS / case / "jobs.csv").open() as file:
        rows = {row["job_id"]: row for row in csv.DictReader(file)}
    assert sorted(jobs.job_id) == sorted(rows)
    for job in jobs.itertuples():
        row = rows[job.job_id]
        assert job.final_state == row["final_state"]
        if job.final_state != "REJECTED":
            times = float(row["starting_time"]), float(row["finish_time"])
            assert (job.starting_time, job.finish_time) == approx(times, abs=2e-5, rel=0)
    kinds = "Reject", "ChangeHosts", "TurnOnOff"
    assert only(kinds, played.result()) == only(kinds, recorded_replies(case))
    if case == "c-pfs-io" and workload_readable:
        assert only("Execute", played.result())[0] == only("Execute", recorded_replies(case))[0]


def test_submissions_may_come_with_the_beginning(tmp_path):
    endpoint, case = f"ipc://{tmp_path}/s", "a-fcfs-delay"
    with ThreadPoolExecutor() as pool:
        played = pool.submit(replay, case, endpoint, workload_readable=True, submit_at_once=True)
        serve(endpoint, policy=Fcfs(), timeout=20)
    assert only("Execute", played.result()[:1]) == only("Execute", recorded_replies(case)[:2]) != []


def test_the_recording_of_dynamic_jobs(tmp_path):
    """Its jobs come from nowhere, which no policy can do, so this drives the codec alone."""
    both = Composed((Delay(3.0), Homogeneous(2e9, 0.0)), 2)
    specs = {"a": (1, 60.0, Delay(3.0)), "b": (2, 60.0, both), "c": (1, 60.0, Delay(5.0))}
    a, b, c = (d.Register(JobSpec(k, 0, *v, workload="dyn")) for k, v in specs.items())

    class Script:
        codec, record = Batsim5(), None

        def reply(self, frame):
            now, events = self.codec.decode(frame)
            decisions = []
            for event in events:
                match event:
                    case e.Began():
                        decisions += [a, b, d.CallAt(20)]
                    case e.Called():
                        decisions += [c, d.FinishRegistration()]
                    case e.Submitted(_, key, spec):
                        decisions.append(d.Execute(key, NodeSet(range(spec.size))))
                    case e.Ended(time):
                        self.record = time
            return self.codec.encode(now, decisions)

    def watch(silence, gone):
        assert not gone and silence < 20

    with ThreadPoolExecutor() as pool, listen(f"ipc://{tmp_path}/s") as session:
        played = pool.submit(replay, "e-dynamic", session.endpoint)
        assert session.converse(Script(), watch) == approx(25)
    ours, theirs = (
        [data["profile"] for _, data in only("RegisterProfile", replies)]
        for replies in (played.result(), recorded_replies("e-dynamic"))
    )
    assert [each["profile"] for each in ours[1:3]] == [each["profile"] for each in theirs[:2]]
    assert ours[3]["profile"] == {
        "repetition_count": 2,
        "profile_ids": [p["id"] for p in ours[1:3]],
    }


def greeted():
    codec = Batsim5()
    codec.encode(codec.decode(bytes(4))[0], [])
    return codec


def decoded(codec, case):
    bodies = [m["body"] for m in messages(case) if m["from"] == "batsim"][1:]
    return [event for body in bodies for event in codec.decode(json.dumps(body).encode())[1]]


def test_hosts_and_forwarded_profiles_are_read():
    case = "b-parallel-sequence"
    began, *events = decoded(greeted(), case)
    host = began.platform.hosts[3]
    assert (host.name, host.speed, host.cores, host.zone_properties) == (
        "node3",
        1e9,
        1,
        {"room": "east"},
    )
    told = {event.spec.id: event.spec for event in events if isinstance(event, e.Submitted)}
    for spec in read_batsim_workload(RECORDINGS / case / "workload.json").jobs:
        spec.profile = UNTOLD if isinstance(spec.profile, Composed) else spec.profile
        assert told[spec.id] == spec


def test_a_switch_takes_the_time_of_its_message():
    switches = [x for x in decoded(greeted(), "f-power") if isinstance(x, e.PstateChanged)]
    assert [switch.time for switch in switches] == approx([0, 5, 40, 60], abs=1e-6)


def test_every_profile_is_registered_with_known_fields(root):
    codec, rules = Batsim5(), Rules()
    rules.hello(codec.encode(0.0, []))
    jobs = read_batsim_workload(root / "workloads/profiles.json").jobs
    for job in jobs:
        job.profile_name = None
    rules.reply(codec.encode(0.0, [d.Register(job) for job in jobs if job.id != "stage"]))
    assert len(rules.waiting) == 8
    end = {"job_id": "w0!crash", "state": "COMPLETED_SUCCESSFULLY", "from_a_release": 1}
    events = [{"event_type": "JobCompletedEvent", "event": end}, {"event_type": "NewEvent"}]
    assert codec.decode(json.dumps({"now": 3, "events": events}).encode())[1] == [
        e.Completed(3, "w0!crash", State.FAILED),
        e.Unknown(3, "NewEvent"),
    ]
    with pytest.raises(InputError, match="a step that fails"):
        codec.encode(3.0, [d.Register(JobSpec("x", 0, 1, 9, Composed((Delay(1, 2),))))])
    with pytest.raises(SimulationError, match="no message of Batsim 5"):
        codec.decode(b'{"now": "soon"}\0')


@pytest.mark.parametrize(("time", "milliseconds"), [(0.1 + 0.2, 300), (0.3001, 301), (1e7, 10**10)])
def test_calls_are_rounded_up(time, milliseconds):
    (call,) = json.loads(greeted().encode(0.0, [d.CallAt(time)])[:-1])["events"]
    assert call["event"]["when"]["time"] == milliseconds


def test_the_command_line():
    flags = ["--energy", "--enable-dynamic-jobs", "-m", "boss"]
    command = batsim_command("batsim", 5, "ipc://s", Path("p.xml"), [Path("w.json")], flags)
    expected = "batsim -p p.xml -w w.json -e ./out_ -q --energy-host -m boss -s ipc://s"
    assert command == [*expected.split(), ""]


class Restarter(Agent):
    """Kills and resubmits at times that are no whole milliseconds."""

    def on_begin(self, cluster):
        for number in range(1, 12):
            cluster.call_at(number * 100 / 3, lambda: self.restart(cluster))

    def restart(self, cluster):
        for attempt in cluster.running[:1]:
            cluster.kill(attempt.job, resubmit=True)


@pytest.mark.parametrize("agent", [Agent, Restarter])
def test_one_policy_gives_the_embedded_schedule(agent, tmp_path):
    program = tmp_path / "batsim"
    program.write_text(f'#!/bin/sh\nexec "{sys.executable}" "{batsim5_stand_in.__file__}" "$@"\n')
    program.chmod(0o755)
    draw = Random(5).randint
    submits = sorted(10.0 * draw(0, 40) for _ in range(150))
    profiles = [Busy(10.0), Busy(20.0), Delay(20.0), Delay(10.0, 1), Busy(50.0)]
    jobs = [
        JobSpec(f"flow{i}", submit, draw(1, 9), 10.0 * draw(1, 5), profiles[draw(0, 4)])
        for i, submit in enumerate(submits)
    ]
    workload, out = Workload(jobs, 8), tmp_path / "run"
    embedded = simulate(workload, agents=[agent()])
    run = simulate(workload, agents=[agent()], backend="batsim", batsim=str(program), out=out)
    assert run.attempts.equals(embedded.attempts) and run.jobs.equals(embedded.jobs)
    with (out / "batsim/out_jobs.csv").open() as file:
        starts = sorted(float(row["starting_time"]) for row in csv.DictReader(file))
    assert starts == approx(sorted(run.attempts.starting_time), abs=1.1e-3, rel=0)
