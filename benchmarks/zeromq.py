"""The scheduler's side of the socket: `noctule serve` beside pybatsim's EASY, on the KTH log.

The simulator is Batsim if it is on PATH, else `noctule-batsim`. Its own CPU is not counted.
"""

import shlex
from importlib.util import find_spec
from pathlib import Path

from common import cost, figure, kth, on_path, race, scratch

with scratch() as folder:
    workload, platform = folder / "kth.json", folder / "100.xml"
    socket = f"ipc://{folder}/socket"
    cost(["noctule", "workload", "convert", kth(), "--out", workload])
    cost(["noctule", "platform", "generate", "--nodes", 100, "--out", platform])
    simulator = [
        "batsim" if on_path("batsim") else "noctule-batsim",
        *("-p", platform, "-w", workload, "-e", folder / "batsim", "-s", socket, "-q"),
        *("--disable-schedule-tracing", "--disable-machine-state-tracing"),
    ]
    # The scheduler takes the shell's place, and never waits for the simulator.
    beside = ["sh", "-c", f'{shlex.join(map(str, simulator))} & exec "$@"', "sh"]
    theirs = Path(find_spec("schedulers.easyBackfill").origin)
    best = race(
        {
            "noctule serve": [*beside, "noctule", "serve", "-s", socket],
            "pybatsim": [*beside, "pybatsim", theirs, "-s", socket, "-t", 600_000],
        },
        unit=False,
    )

ratio = best["noctule serve"].seconds / best["pybatsim"].seconds
figure("Our side over pybatsim's", ratio, at_most=0.5)
