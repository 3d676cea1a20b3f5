"""`serve` over a real socket: with Batsim 4's recordings, and with a simulator started by hand."""

import json
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from queue import Queue

import pandas as pd
import pytest
import zmq

from noctule import InputError, SimulationError, serve, simulate

RECORDINGS = Path(__file__).parent.parent / "data" / "batsim4"
FIRST_COME = [
    path.name
    for path in sorted(RECORDINGS.iterdir())
    if int(path.name[:2]) in (1, 2, 3, 4, 5, 8, 9, 10, 11, 12, 13, 14, 16, 17, 20, 24, 26)
]
"""The recordings in which the scheduler did what FCFS does."""


def recorded(case, side):
    lines = (RECORDINGS / case / "messages.jsonl").read_text().splitlines()
    return [m["body"] for m in map(json.loads, lines) if m["from"] == side]


def executed(replies):
    events = [event for reply in replies for event in reply["events"]]
    return [(e["timestamp"], e["data"]["job_id"]) for e in events if e["type"] == "EXECUTE_JOB"]


@contextmanager
def serving(endpoint="tcp://127.0.0.1:*", **settings):
    """Gives the future run, a socket connected to it, and what it tells the user."""
    told = Queue()
    with ThreadPoolExecutor(1) as pool, zmq.Context() as context:
        future = pool.submit(serve, endpoint, tell=told.put, **{"timeout": 20, **settings})
        with context.socket(zmq.REQ) as socket:
            socket.rcvtimeo, socket.linger = 20_000, 0
            socket.connect(told.get(timeout=20).rpartition(" ")[2])
            yield future, socket, told


def play(socket, requests):
    replies = []
    for request in requests:
        socket.send_json(request)
        replies.append(socket.recv())
    return replies


@pytest.mark.parametrize("workload_readable", [False, True])
@pytest.mark.parametrize("case", FIRST_COME)
def test_the_recordings_get_their_decisions_and_batsims_results(case, workload_readable):
    requests = recorded(case, "batsim")
    files = requests[0]["events"][0]["data"]["workloads"]
    if workload_readable:
        files.update({name: str(RECORDINGS / case / file) for name, file in files.items()})
    with serving(policy="fcfs", validate=True) as (future, socket, _):
        replies = list(map(json.loads, play(socket, requests)))
    ours, theirs = executed(replies), executed(recorded(case, "scheduler"))
    assert [job for _, job in ours] == [job for _, job in theirs]
    assert [time for time, _ in ours] == pytest.approx([time for time, _ in theirs], abs=1e-3)

    key = ["workload_name", "job_id"]
    expected = pd.read_csv(RECORDINGS / case / "out_jobs.csv", dtype={"job_id": str})
    expected, jobs = (
        table.set_index(key).sort_index() for table in (expected, future.result().jobs)
    )
    assert list(jobs["final_state"]) == list(expected["final_state"])
    assert list(jobs["finish_time"]) == pytest.approx(
        list(expected["finish_time"]), abs=2e-3, nan_ok=True
    )


def test_a_port_is_free_again_after_a_run_and_after_a_simulator_that_died():
    requests = recorded("01_delay", "batsim")
    with serving(policy="fcfs") as (future, socket, _):
        endpoint = socket.getsockopt_string(zmq.LAST_ENDPOINT)
        with pytest.raises(InputError, match="cannot listen at"):
            serve(endpoint)
        play(socket, requests[:3])
    with pytest.raises(
        SimulationError, match=r"Batsim has gone at 1 s, with \d of the jobs running"
    ):
        future.result()
    for _ in range(2):
        with serving(endpoint, policy="fcfs") as (future, socket, _):
            play(socket, requests)
        assert future.result().summary["jobs"] == 5


@pytest.mark.parametrize(
    ("messages", "words"), [(0, "no Batsim has connected"), (2, "Batsim has been silent")]
)
def test_it_says_what_it_is_waiting_for(monkeypatch, messages, words):
    monkeypatch.setattr(import_module("noctule.simulation.serve"), "_FIRST_REMINDER", 0.05)
    with serving(timeout=1.5) as (future, socket, told):
        play(socket, recorded("01_delay", "batsim")[:messages])
        with pytest.raises(SimulationError, match=words):
            future.result()
    assert words in list(told.queue)[-1]


def test_a_flag_that_batsim_lacks_is_named():
    with serving(failures="exponential:1d") as (future, socket, _):
        play(socket, recorded("01_delay", "batsim")[:1])
    with pytest.raises(InputError, match="for --failures, Batsim needs --enable-dynamic-jobs"):
        future.result()


@pytest.mark.parametrize("frame", [b"", b"hello", b"[]", b'{"now": 0, "events": [{}]}'])
def test_a_peer_that_is_not_batsim_is_an_error(frame):
    with serving() as (future, socket, _):
        socket.send(frame)
        with pytest.raises((InputError, SimulationError), match="Batsim"):
            future.result()


@pytest.mark.parametrize("program", ["noctule-batsim", "batsim"])
def test_a_simulator_started_by_hand(program, root, tmp_path):
    if not shutil.which(program):
        pytest.skip(f"{program} is not on PATH")
    workload, platform = root / "workloads" / "profiles.json", root / "platforms" / "pfs.xml"
    endpoint = f"ipc://{tmp_path}/s"
    simulator = [program, "-p", platform, "-w", workload, "-e", tmp_path / "out", "-s", endpoint]
    with subprocess.Popen(simulator, stderr=subprocess.DEVNULL) as process:
        try:
            scheduler = ["noctule", "serve", "-s", endpoint, "--out", tmp_path / "run"]
            subprocess.run(scheduler, check=True, timeout=120)
            assert process.wait(60) == 0
        finally:
            process.kill()
    served = pd.read_csv(tmp_path / "run" / "jobs.csv")
    embedded = simulate(workload, platform=platform).jobs
    for column in ("starting_time", "finish_time"):
        assert list(served[column]) == pytest.approx(list(embedded[column]), abs=1e-3)
