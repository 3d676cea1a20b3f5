"""The policies and features whose cost grows fastest: long plans, many running jobs, many nodes."""

import random
import sys
from collections.abc import Iterable
from pathlib import Path

from common import cost, data, figure, noctule_run, python, race, scratch

LUBLIN = """
from noctule import read_workload, write_workload
recipe = {{"kind": "lublin", "jobs": 5000, "nodes": 128, "load": 1.5}}
write_workload(read_workload(recipe, seed=1), {path!r})
"""


def log(path: Path, jobs: Iterable[tuple[float, int, int, int]]) -> Path:
    """Each job is its submission, nodes, run time and limit."""
    rows = (",".join(map(str, (number, *job))) for number, job in enumerate(jobs))
    path.write_text("\n".join(["job_id,submit,nodes,runtime,walltime", *rows]))
    return path


def conservative(folder: Path) -> None:
    def burst(count: int, *flags: object) -> list[object]:
        draw = random.Random(1)
        runs = [draw.randint(60, 7200) for _ in range(count)]
        jobs = [(0, draw.randint(1, 64), run, run * draw.randint(1, 4)) for run in runs]
        path = log(folder / f"{count}.csv", jobs)
        return [
            *noctule_run(path, folder / "out", "--nodes", 64, "--policy", "conservative"),
            *flags,
        ]

    cases = {f"conservative, {count:,} jobs at 0": burst(count) for count in (500, 1000)}
    cases |= {f"depth 100, {n:,} jobs at 0": burst(n, "--depth", 100) for n in (1000, 4000)}
    best = race(cases)
    for name in list(cases)[:2]:
        figure(f"{name.capitalize()}, in KTH runs", best[name].seconds / best["KTH run"].seconds)
    few, many = (best[f"depth 100, {count:,} jobs at 0"].seconds for count in (1000, 4000))
    figure("With --depth 100, four times the jobs", many / few)


def curie(folder: Path) -> None:
    path = data("swf/CEA-Curie-2011-2.1-cln.swf.gz")
    whole = noctule_run(path, folder / "out", "--policy", "conservative")
    cases = {"CEA-Curie": whole, "CEA-Curie with --depth 100": [*whole, "--depth", 100]}
    best = race(cases)
    for name, target in zip(cases, (None, 25), strict=True):
        figure(f"{name}, in KTH runs", best[name].seconds / best["KTH run"].seconds, at_most=target)


def power(folder: Path) -> None:
    """Jobs of an hour arrive for two hours, so that about `count` run at once."""
    platform, cases = folder / "platform.xml", {}
    cost(["noctule", "platform", "generate", "--nodes", 100_000, "--energy", "--out", platform])
    for count in 1, 1000, 10_000:
        draw = random.Random(1)
        times = (n * 3600 / count for n in range(2 * count))
        jobs = [(time, draw.randint(1, 9), draw.randint(1800, 5400), 7200) for time in times]
        flags = "--platform", platform, "--power-cap", "80%", "--shutdown"
        cases[f"{count:,} running"] = noctule_run(
            log(folder / f"{count}.csv", jobs), folder / "out", *flags
        )
    growth("Power cap and shutdown, ten times the running jobs", race(cases, unit=False), 15)


def failures(folder: Path) -> None:
    """The same month of 2,000 jobs, each ten times as wide on ten times the nodes."""
    cases = {}
    for nodes, count in (100, 1), (10_000, 2000), (100_000, 2000):
        draw = random.Random(1)
        jobs = [
            (n * 1296, draw.randint(1, nodes // 50), draw.randint(3600, 86_400), 100_000)
            for n in range(count)
        ]
        flags = "--nodes", nodes, "--failures", "weibull:5y:0.7", "--downtime", "1h"
        cases[f"{nodes:,} nodes"] = noctule_run(
            log(folder / f"{nodes}.csv", jobs), folder / "out", *flags
        )
    growth("Weibull failures, ten times the nodes", race(cases, unit=False), 12)


def multifactor(folder: Path) -> None:
    cost(python(LUBLIN.format(path=str(path := folder / "lublin.swf"))))
    cases = {o: noctule_run(path, folder / "out", "--order", o) for o in ("fcfs", "multifactor")}
    plain, weighed = race(cases, unit=False).values()
    figure("multifactor over plain EASY", weighed.seconds / plain.seconds, at_most=5)


def growth(name: str, best: dict, at_most: float) -> None:
    start_up, few, many = (each.seconds for each in best.values())
    figure(name, (many - start_up) / (few - start_up), at_most=at_most)


PARTS = {part.__name__: part for part in (conservative, curie, power, failures, multifactor)}
for name in sys.argv[1:] or PARTS:
    with scratch() as scratch_folder:
        PARTS[name](scratch_folder)
