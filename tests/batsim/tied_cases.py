"""Random runs in which much happens at once, with a scheduler that decides on every message."""

import json
from random import Random

WATTS = (
    '<prop id="wattage_per_state" value="90:200, 70:150, 9:9, 99:99, 120:120"/>'
    '<prop id="sleep_pstates" value="2:3:4"/>'
)
HOSTS = 6


def _platform(rng):
    bandwidth = rng.choice(["125MBps", "1GBps", "10GBps", "100GBps"])
    latency = rng.choice(["0s", "0s", "50us", "2ms"])
    facts = f'speed="1Gf, 500Mf, 1e-9f, 1f, 0.5f" bw="{bandwidth}" lat="{latency}"'
    facts += f' bb_bw="{bandwidth}" bb_lat="0s"' * rng.randrange(2)
    inside = rng.random() < 0.3
    hosts = f'prefix="n" suffix="" radical="0-{HOSTS - 1 + inside}" router_id="gw"'
    lines = [f'<cluster id="c" {hosts} {facts}>{WATTS}</cluster>']
    if not inside:
        lines += [
            f'<zone id="m" routing="Full"><host id="n{HOSTS}" speed="1Gf">',
            '<prop id="wattage_per_state" value="0:0"/></host></zone>',
            f'<link id="l" bandwidth="{bandwidth}" latency="0s"/>',
            f'<zoneRoute src="c" dst="m" gw_src="gw" gw_dst="n{HOSTS}">',
            '<link_ctn id="l"/></zoneRoute>',
        ]
    head = '<?xml version="1.0"?>\n<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">'
    world = '<platform version="4.1"><zone id="world" routing="Full">'
    return "\n".join([head, world, *lines, "</zone></platform>\n"])


def _workload(rng, computing):
    profiles = {f"d{seconds}": {"type": "delay", "delay": seconds} for seconds in (1, 2, 3)}
    if computing:
        for name, cpu, com in ("c", 2e9, 0), ("x", 1e9, 5e7), ("none", 0, 0):
            profiles[name] = {"type": "parallel_homogeneous", "cpu": cpu, "com": com}
    profiles["s"] = {"type": "composed", "seq": ["d1", "d2"]}
    jobs = [
        {"id": number, "subtime": rng.randrange(12), "res": rng.randint(1, 3)}
        | {"profile": rng.choice(list(profiles)), "walltime": rng.choice([1.5, 2.5, 50, 50])}
        for number in range(15)
    ]
    return {"nb_res": HOSTS, "jobs": jobs, "profiles": profiles}


def write_tied_case(seed, folder):
    """Write the files. Gives the arguments of Batsim, and a function that makes a scheduler."""
    rng = Random(seed)
    (folder / "platform.xml").write_text(_platform(rng))
    energy, computing = rng.random() < 0.4, rng.random() < 0.5
    arguments = ["-p", folder / "platform.xml", "-m", f"n{HOSTS}", *["--energy"] * energy]
    for number in range(rng.randint(1, 2)):
        (folder / f"{number}.json").write_text(json.dumps(_workload(rng, computing)))
        arguments += ["-w", folder / f"{number}.json"]
    for number in range(rng.randrange(3)):
        events = [{"type": f"from{number}", "timestamp": rng.randrange(12)} for _ in range(3)]
        (folder / f"{number}.txt").write_text("".join(f"{json.dumps(e)}\n" for e in events))
        arguments += ["--events", folder / f"{number}.txt"]
    return [*arguments, "--forward-unknown-events"], lambda: Restless(seed, energy)


class Restless:
    """Fills the hosts, and now and then kills, rejects, asks for a call, thinks or switches."""

    def __init__(self, seed, energy):
        self.rng, self.energy, self.requests = Random(seed), energy, []
        self.free, self.queue, self.running = set(range(HOSTS)), [], {}
        self.killed, self.calls = set(), 8

    def __call__(self, request):
        self.requests.append(request)
        decisions = [each for event in request["events"] for each in self.hear(event)]
        if not request["events"][0]["type"].startswith("SIMULATION"):
            decisions += self.decide(request["now"])
        now = request["now"] + self.rng.choice([0] * 9 + [1])
        events = [{"timestamp": now, "type": kind, "data": data} for kind, data in decisions]
        return {"now": now, "events": events}

    def hear(self, event):
        kind, data = event["type"], event["data"]
        if kind == "JOB_SUBMITTED":
            self.queue.append(data["job"])
        elif kind == "JOB_COMPLETED":
            self.free |= self.running.pop(data["job_id"])
        elif kind == "RESOURCE_STATE_CHANGED" and data["state"] == "2":
            yield "SET_RESOURCE_STATE", data | {"state": "0"}
        elif kind == "RESOURCE_STATE_CHANGED":
            self.free |= {int(host) for host in data["resources"].replace("-", " ").split()}

    def decide(self, now):
        draw = self.rng.random
        if (alive := sorted(self.running.keys() - self.killed)) and draw() < 0.1:
            self.killed.update(alive[:2])
            yield "KILL_JOB", {"job_ids": alive[:2]}
        if self.calls and draw() < 0.2:
            self.calls -= 1
            yield "CALL_ME_LATER", {"timestamp": round(now) + 3}
        for job in list(self.queue):
            if job["res"] <= len(self.free):
                self.queue.remove(job)
                if draw() < 0.05:
                    yield "REJECT_JOB", {"job_id": job["id"]}
                    continue
                hosts = self.running[job["id"]] = self.take(job["res"])
                yield "EXECUTE_JOB", {"job_id": job["id"], "alloc": _text(hosts)}
        if self.energy and self.free and draw() < 0.1:
            yield "SET_RESOURCE_STATE", {"resources": _text(self.take(2)), "state": "2"}

    def take(self, count):
        hosts = set(sorted(self.free)[:count])
        self.free -= hosts
        return hosts


def _text(hosts):
    return " ".join(map(str, sorted(hosts)))
