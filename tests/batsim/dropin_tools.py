"""Schedulers written as functions, and ways to hold them against noctule-batsim or Batsim.

A scheduler takes a decoded request and gives the reply. With `at_once`, it yields (type, data).
"""

import csv
import json
import shlex
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import NamedTuple

import zmq

from noctule.cli.batsim import main

RECORDINGS = Path(__file__).parent.parent / "data/batsim4"
PATIENCE = 200
"""Seconds after which a test gives up on another process."""


class Talk(NamedTuple):
    told: list
    """The simulator's events."""
    decided: list
    status: int


def at_once(decide):
    def scheduler(request):
        now = request["now"]
        events = [{"timestamp": now, "type": kind, "data": data} for kind, data in decide(request)]
        return {"now": now, "events": events}

    return scheduler


@contextmanager
def endpoint():
    with TemporaryDirectory() as folder:  # the path of a socket must be short
        yield f"ipc://{folder}/socket"


@contextmanager
def running(*command, log=None, cwd=None):
    process = subprocess.Popen(list(map(str, command)), stdout=log, stderr=log, cwd=cwd)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


@contextmanager
def _simulator(program, arguments):
    """Gives a function that tells the exit status, or None."""
    if program:
        with TemporaryFile() as log, running(program, *arguments, log=log) as process:
            yield process.poll
        return
    with ThreadPoolExecutor() as pool:
        status = pool.submit(main, list(map(str, arguments)))
        yield lambda: status.result() if status.done() else None


def talk(arguments, scheduler, prefix, program=None):
    """Answer `program`, or noctule-batsim in a thread, through a real socket until it exits."""
    told, decided, deadline = [], [], time.monotonic() + PATIENCE
    with endpoint() as address, zmq.Context() as context:
        flags = ["-q", "--disable-schedule-tracing"]
        flags = [flag for flag in flags if flag not in arguments] + ["-e", prefix, "-s", address]
        # The socket closes first, which ends a thread that still waits for a reply.
        with _simulator(program, [*arguments, *flags]) as status, context.socket(zmq.REP) as socket:
            socket.linger = 0
            socket.bind(address)
            while status() is None:
                assert time.monotonic() < deadline
                if socket.poll(5):
                    request = socket.recv_json()
                    told += request["events"]
                    if isinstance(reply := scheduler(request), bytes):
                        socket.send(reply)
                    else:
                        decided += reply["events"]
                        socket.send_json(reply)
            return Talk(told, decided, status())


def recorded(case, sender):
    lines = map(json.loads, (RECORDINGS / case / "messages.jsonl").read_text().splitlines())
    return [line["body"] for line in lines if line["from"] == sender]


def replay(case, prefix):
    """Answer with the recorded replies, in the case's folder. Gives the requests and the `Talk`."""
    arguments = shlex.split((RECORDINGS / case / "command.txt").read_text())
    del arguments[arguments.index("-e") : arguments.index("-e") + 2]
    replies, requests = iter(recorded(case, "scheduler")), []

    def scheduler(request):
        requests.append(request)
        return next(replies)

    return requests, *talk(arguments, scheduler, prefix)


def rows(path):
    with Path(path).open(newline="") as file:
        return list(csv.DictReader(file))


def jobs_of(prefix):
    return {f"{r['workload_name']}!{r['job_id']}": r for r in rows(f"{prefix}_jobs.csv")}


def column(prefix, name):
    return {key: float(job[name]) for key, job in jobs_of(prefix).items() if job[name]}
