"""Host numbers, speeds and routes, against what Batsim 4.2.1 makes of the same files.

Each host computes once, and each sends once to each other. `recorded.json` holds the names and
the durations that real Batsim gave; with Batsim on PATH they are measured again.
"""

import csv
import json
import subprocess
from itertools import combinations

import pytest
import zmq
from pytest import approx

from noctule import Policy, simulate
from noctule.formats.batsim_workload import read_batsim_workload, write_batsim_workload
from noctule.formats.simgrid import read_platform
from noctule.generators.platforms import PowerStates, platform_xml
from noctule.model.profiles import Busy, Composed, Delay, Homogeneous, Parallel
from noctule.model.workload import JobSpec, Workload

PLATFORMS = ["units", "nested", "floyd", "dijkstra", "vivaldi"]


def probes(hosts):
    tasks = {f"{a}": Parallel((1e9,), (0,)) for a in range(hosts)}
    for a, b in combinations(range(hosts), 2):
        tasks[f"{a} {b}:up"] = Parallel((0, 0), (0, 1e8, 0, 0))
        tasks[f"{a} {b}:down"] = Parallel((0, 0), (0, 0, 1e8, 0))
    jobs = [
        JobSpec(name, 100.0 * i, len(task.cpu), 99, task, extra={"on": name.partition(":")[0]})
        for i, (name, task) in enumerate(tasks.items())
    ]
    return Workload(jobs, hosts)


class AsTold(Policy):
    def decide(self, cluster):
        for job in list(cluster.waiting):
            cluster.start(job, job.extra["on"])


def on_batsim(batsim, platform, workload, folder, *flags):
    """Start every job at once, where it says or on the first hosts. Gives hosts and job rows."""
    write_batsim_workload(workload, folder / "jobs.json")
    with zmq.Context() as context, context.socket(zmq.REP) as socket:
        socket.rcvtimeo, socket.linger = 30_000, 1000
        endpoint = f"tcp://127.0.0.1:{socket.bind_to_random_port('tcp://127.0.0.1')}"
        command = [batsim, "-q", "-p", platform, "-w", "jobs.json", "-e", "out", "-s", endpoint]
        process = subprocess.Popen([*command, "--enable-compute-sharing", *flags], cwd=folder)
        try:
            hosts = answer_until_the_end(socket)
            assert process.wait(30) == 0
        finally:
            process.kill()
    with (folder / "out_jobs.csv").open() as file:
        return hosts, list(csv.DictReader(file))


def answer_until_the_end(socket):
    stores, kind = {}, None
    while kind != "SIMULATION_ENDS":
        message, reply = socket.recv_json(), []
        for event in message["events"]:
            kind, data = event["type"], event["data"]
            if kind == "SIMULATION_BEGINS":
                hosts = [host["name"] for host in data["compute_resources"]]
                stores = {host["name"]: host["id"] for host in data["storage_resources"]}
            elif kind == "JOB_SUBMITTED":
                job = data["job"]
                start = {"job_id": job["id"], "alloc": job.get("on", f"0-{job['res'] - 1}")}
                start |= {"storage_mapping": stores} if stores else {}
                reply.append({"timestamp": message["now"], "type": "EXECUTE_JOB", "data": start})
        socket.send_json({"now": message["now"], "events": reply})
    return hosts


def measure(batsim, path, folder):
    hosts, rows = on_batsim(batsim, path, probes(read_platform(path).size), folder)
    return {"hosts": hosts, "seconds": {r["job_id"]: float(r["execution_time"]) for r in rows}}


@pytest.fixture(params=PLATFORMS)
def case(request, root):
    folder = root / "tests/data/platforms"
    recorded = json.loads((folder / "recorded.json").read_text())
    return folder / f"{request.param}.xml", recorded[request.param]


def test_hosts_and_transfers_equal_the_recording(case):
    path, recorded = case
    platform = read_platform(path)
    assert [host.name for host in platform.hosts] == recorded["hosts"]
    run = simulate(probes(platform.size), platform=path, policy=AsTold())
    seconds = dict(zip(run.jobs.job_id, run.jobs.execution_time, strict=True))
    # Batsim prints six decimals, and shows a transfer that costs nothing as 10 microseconds.
    assert seconds == approx({k: v * (v > 1e-5) for k, v in recorded["seconds"].items()}, abs=1e-6)


def test_the_recording_is_what_batsim_does(case, real_batsim, tmp_path):
    path, recorded = case
    measured = measure(real_batsim, path, tmp_path)
    assert measured["hosts"] == recorded["hosts"]
    assert measured["seconds"] == approx(recorded["seconds"], abs=2e-6)


@pytest.mark.parametrize(
    "arguments",
    [
        {"nodes": 8},
        {"nodes": 101, "cores": 4, "backbone_bandwidth": 1e9},
        {"nodes": [(9, 1e9), (3, 2.5e9)], "power": PowerStates()},
        {"nodes": 8, "stores": ["pfs", "buffer", 'a "b" & <c>']},
    ],
)
def test_batsim_takes_generated_platforms(arguments, real_batsim, root, tmp_path):
    path = tmp_path / "platform.xml"
    path.write_text(platform_xml(**{"stores": ["pfs", "buffer"], **arguments}))
    workload = read_batsim_workload(root / "workloads/profiles.json")
    for index, job in enumerate(workload.jobs):
        job.submit = 1000.0 * index
    flags = ["--energy"] if "power" in arguments else []
    hosts, rows = on_batsim(real_batsim, path, workload, tmp_path, *flags)
    assert hosts == [host.name for host in read_platform(path).hosts]
    ours = simulate(workload, platform=path).jobs
    assert {row["job_id"]: float(row["finish_time"]) for row in rows} == approx(
        dict(zip(ours.job_id, ours.finish_time, strict=True)), abs=1e-5
    )


def test_batsim_takes_jobs_on_which_it_would_abort(real_batsim, root, tmp_path):
    jobs = [
        JobSpec("flow0", 0, 1, 10, Delay(0)),
        JobSpec('a,"b"!c', 0, 1, 10, Busy(10)),
        JobSpec("é", 0, 2, float("inf"), Composed((Delay(0), Homogeneous(1e9)), 2)),
    ]
    _, rows = on_batsim(real_batsim, root / "platforms/plain.xml", Workload(jobs), tmp_path)
    assert [row["final_state"] for row in rows] == ["COMPLETED_SUCCESSFULLY"] * 3
