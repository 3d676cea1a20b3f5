"""EASY on a queue that never drains, in other orders and with features; and the cost of a fork."""

import sys
from time import process_time

from common import ROUNDS, cost, figure, noctule_run, python, race, scratch

from noctule import Busy, JobSpec, Simulation, Workload

OVERLOAD = """
from noctule import read_workload, write_workload
recipe = {{"kind": "lublin", "jobs": {jobs}, "nodes": 128, "load": 1.5}}
write_workload(read_workload(recipe, seed=1), {path!r})
"""
SIZES = 10, 3000, 30_000


def growth() -> None:
    with scratch() as folder:
        platform = folder / "platform.xml"
        cost(["noctule", "platform", "generate", "--nodes", 128, "--energy", "--out", platform])
        kinds = {
            "--order saf": ["--order", "saf"],
            "--backfill-order spf": ["--backfill-order", "spf"],
            "failures": ["--failures", "exponential:1y", "--downtime", "1h"],
            "a power cap": ["--platform", platform, "--power-cap", "80%"],
        }
        for jobs in SIZES:
            cost(python(OVERLOAD.format(jobs=jobs, path=str(folder / f"{jobs}.swf"))))
        cases = {
            f"{kind}, {jobs:,} jobs": noctule_run(folder / f"{jobs}.swf", folder / "out", *flags)
            for kind, flags in kinds.items()
            for jobs in SIZES
        }
        best = race(cases, unit=False)
    for kind in kinds:
        start_up, few, many = (best[f"{kind}, {jobs:,} jobs"].seconds for jobs in SIZES)
        figure(f"Growth with {kind}", (many - start_up) / (few - start_up), at_most=15)


def forks() -> None:
    """Bursts of 100 equal jobs on 50 nodes: after each, 50 run and 50 wait."""
    jobs = [JobSpec(str(n), n // 100 * 1000.0, 1, 200.0, Busy(100.0)) for n in range(26_000)]
    simulations = {done: Simulation(Workload(jobs, 50)) for done in (1000, 25_000)}
    least = dict.fromkeys(simulations, float("inf"))
    for done, simulation in simulations.items():
        simulation.run_until(done * 10)
    for _ in range(ROUNDS):
        for done, simulation in simulations.items():
            began = process_time()
            for _ in range(50):
                simulation.fork()
            least[done] = min(least[done], (process_time() - began) / 50)
    for done, seconds in least.items():
        figure(f"A fork after {done:,} finished jobs, ms", seconds * 1000)
    figure("The later fork over the earlier", least[25_000] / least[1000], at_most=2)


for part in sys.argv[1:] or ("growth", "forks"):
    {"growth": growth, "forks": forks}[part]()
