"""A stand-in for the program `batsim` 5.0.0-rc2, for delay jobs, and the rules of its replies.

It keeps the habits seen in the recordings: every step takes 1e-10 s, times have 12 decimals, each
event travels alone, calls come on whole milliseconds, and a kill has a stale stamp. It shares no
code with Noctule, and asserts wherever the real one would abort.
"""

import argparse
import json
import struct
from functools import cache
from heapq import heappop, heappush
from itertools import count
from math import inf
from pathlib import Path

import zmq

RECORDINGS = Path(__file__).resolve().parent.parent / "data" / "batsim5"


def messages(case):
    lines = (RECORDINGS / case / "messages.jsonl").read_text().splitlines()
    return [json.loads(line) for line in lines]


def fields(value, path=()):
    """The path of each field, with the type of its value."""
    if isinstance(value, dict) and value:
        return {found for key in value for found in fields(value[key], (*path, key))}
    if isinstance(value, list):
        return {found for item in value for found in fields(item, path)}
    return {(*path, type(value))}


@cache
def known_fields():
    """Those that real Batsim took in some reply, or wrote itself in a profile."""
    known = set()
    for message in (m for case in RECORDINGS.iterdir() for m in messages(case.name)):
        body = message.get("decoded", message["body"])
        for event in body["events"] if isinstance(body, dict) else ():
            data = event["event"]
            if message["from"] == "scheduler":
                known |= fields(data, (event["event_type"],))
            for profile in (data.get("profile", {}), *data.get("profiles", ())):
                known |= fields(profile, ("RegisterProfileEvent", "profile"))
    return known


class Rules:
    """Follows a conversation, and fails on a reply that Batsim 5 would not survive."""

    def __init__(self):
        self.features = {}
        self.waiting, self.running, self.killed, self.profiles = {}, {}, set(), set()
        self.now, self.registering = 0.0, False

    def hello(self, frame):
        assert struct.unpack("=I", frame[:4]) == (2,)
        ((kind, hello),) = self.reply(frame[4:])
        assert kind == "EDCHelloEvent" and "decision_component_commit" in hello
        self.features = hello["requested_simulation_features"]
        self.registering = self.features.get("dynamic_registration")

    def request(self, body):
        self.now = body["now"]
        for kind, data in ((event["event_type"], event["event"]) for event in body["events"]):
            if kind == "JobSubmittedEvent":
                self.waiting[data["job_id"]] = data["job"]
                self.profiles.add(data["job"]["profile_id"])
            elif kind == "JobCompletedEvent":
                del self.running[data["job_id"]]
            elif kind == "SimulationEndsEvent":
                assert not (self.waiting or self.running or self.registering)

    def reply(self, frame):
        assert frame.endswith(b"\0")
        body = json.loads(frame[:-1])
        assert body.keys() == {"now", "events"} and body["now"] >= self.now
        for event in body["events"]:
            assert event["timestamp"] <= body["now"]
            unknown = fields(event["event"], (event["event_type"],)) - known_fields()
            assert not unknown, unknown
            self._decision(event["event_type"].removesuffix("Event"), event["event"])
        return [(event["event_type"], event["event"]) for event in body["events"]]

    def _decision(self, kind, data):
        if kind.startswith("Register") or kind == "FinishRegistration":
            assert self.registering
            self.registering = kind != "FinishRegistration"
        if kind == "ExecuteJob":
            self.running[data["job_id"]] = self.waiting.pop(data["job_id"])
        elif kind == "RejectJob":
            del self.waiting[data["job_id"]]
        elif kind == "KillJobs":
            assert self.running.keys() - self.killed >= set(data["job_ids"])
            self.killed.update(data["job_ids"])
        elif kind == "RegisterProfile":
            assert data["profile"]["id"] not in self.profiles
            assert self.profiles >= set(data["profile"]["profile"].get("profile_ids", ()))
            self.profiles.add(data["profile"]["id"])
        elif kind == "RegisterJob":
            assert data["job"]["profile_id"] in self.profiles and data["job"].get("walltime", 1) > 0
            self.waiting[data["job_id"]] = data["job"]


class Simulator:
    def __init__(self, socket, path):
        self.socket, self.rules = socket, Rules()
        self.now, self.events, self.serial = 0.0, [], count()
        self.starts, self.held = {}, {}
        workload = json.loads(path.read_text())
        assert all(p["type"] == "DelayProfile" for p in workload["profiles"].values())
        self.profiles = {f"w0!{name}": each for name, each in workload["profiles"].items()}
        hosts = [{"id": i, "computation_speed": [1e9]} for i in range(workload["nb_res"])]
        files = [{"name": "w0", "filename": str(path.resolve())}]
        self.post(0, "SimulationBegins", computation_hosts=hosts, workloads=files)
        for job in sorted(workload["jobs"], key=lambda job: (job["subtime"], job["id"])):
            assert "w0" not in job["id"] + job["profile"] and job.get("walltime", 1) > 0
            told = {"resource_request": job["res"], "profile_id": f"w0!{job['profile']}"}
            told |= {"walltime": job.get("walltime"), "extra_data": job.get("extra_data", "")}
            time = job["subtime"]
            self.post(
                time, "JobSubmitted", job_id=f"w0!{job['id']}", job=told, submission_time=time
            )
        self.post(time, "AllStaticJobsHaveBeenSubmitted")

    def post(self, at, kind, **data):
        heappush(self.events, (at, next(self.serial), kind, data))

    def run(self):
        self.socket.send(bytes(4))
        self.rules.hello(self.socket.recv())
        while self.events:
            time, _, kind, data = heappop(self.events)
            if kind == "JobCompleted" and self.held.pop(data["job_id"], None) is None:
                continue  # the end of a job that was killed
            stale, self.now = self.now, max(self.now, time) + 1e-10
            self.tell(kind, data, stale if kind == "JobsKilled" else self.now)
        self.tell("SimulationEnds", {}, self.now)

    def tell(self, kind, data, stamp):
        event = {"timestamp": round(stamp, 12), "event_type": f"{kind}Event", "event": data}
        body = {"now": round(self.now, 12), "events": [event]}
        self.rules.request(body)
        self.socket.send(json.dumps(body).encode() + b"\0")
        for kind, data in self.rules.reply(self.socket.recv()):
            self.obey(kind.removesuffix("Event"), data)

    def obey(self, kind, data):
        if kind == "ExecuteJob":
            self.execute(data["job_id"], data["allocation"]["host_allocation"])
        elif kind == "CallMeLater":
            assert data["when"]["time_unit"] == "Millisecond"
            time = data["when"]["time"] / 1e3
            self.post(max(time, self.now + 1e-5) if time > self.now else time, "RequestedCall")
        elif kind == "KillJobs":
            for key in data["job_ids"]:
                self.post(self.now, "JobCompleted", job_id=key, state="COMPLETED_KILLED")
            self.post(self.now, "JobsKilled", **data)
        elif kind == "RegisterProfile":
            self.profiles[data["profile"]["id"]] = data["profile"]["profile"]

    def execute(self, key, allocation):
        job = self.rules.running[key]
        ends = [[int(end) for end in part.split("-")] for part in allocation.split()]
        hosts = {host for each in ends for host in range(each[0], each[-1] + 1)}
        assert len(hosts) == job["resource_request"]
        assert not any(hosts & others for others in self.held.values())
        self.held[key], self.starts[key] = hosts, self.now
        profile, limit = self.profiles[job["profile_id"]], job.get("walltime") or inf
        state = "FAILED" if profile.get("ret") else "SUCCESSFULLY"
        state = "WALLTIME_REACHED" if profile["delay"] >= limit else state
        end = self.now + min(profile["delay"], limit)
        self.post(end, "JobCompleted", job_id=key, state=f"COMPLETED_{state}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--version", action="version", version="5.0.0-rc2")
    parser.add_argument("-q", action="store_true")
    parser.add_argument("--energy-host", action="store_true")
    parser.add_argument("-p", type=Path, required=True)
    parser.add_argument("-w", type=Path, required=True)
    parser.add_argument("-e", required=True)
    parser.add_argument("-s", nargs=2, required=True)
    arguments = parser.parse_args()
    with zmq.Context() as context, context.socket(zmq.REQ) as socket:
        socket.rcvtimeo, socket.linger = 60_000, 0
        socket.connect(arguments.s[0])
        simulator = Simulator(socket, arguments.w)
        simulator.run()
    rows = [f"{key},{time:.6f}\n" for key, time in simulator.starts.items()]
    Path(f"{arguments.e}jobs.csv").write_text("".join(["job_id,starting_time\n", *rows]))
