"""A layered workflow of 100,000 tasks, read from WfFormat, and the growth with its size."""

import json
import random
from pathlib import Path

from common import figure, noctule_run, race, scratch

SIZES = 10, 10_000, 100_000
"""Tasks. The first measures the start-up."""
WIDTH, NODES = 1000, 128
WAYS = {"easy": (), "bottom-level": ("--order", "bottom-level"), "heft": ("--policy", "heft")}


def write_workflow(path: Path, count: int) -> None:
    """Each task follows one to three of the layer above."""
    draw, tasks, runs = random.Random(1), [], []
    for task in range(count):
        above = range(max(task // WIDTH - 1, 0) * WIDTH, task // WIDTH * WIDTH)
        parents = draw.sample(above, draw.randint(1, 3)) if above else []
        tasks.append({"id": f"t{task}", "parents": [f"t{parent}" for parent in parents]})
        runs.append({"id": f"t{task}", "runtimeInSeconds": round(draw.uniform(30, 90), 3)})
    workflow = {"specification": {"tasks": tasks}, "execution": {"tasks": runs}}
    path.write_text(json.dumps({"workflow": workflow}))


def main() -> None:
    with scratch() as folder:
        cases = {}
        for size in SIZES:
            write_workflow(path := folder / f"{size}.json", size)
            for way, flags in WAYS.items():
                command = noctule_run(path, folder / "out", "--nodes", NODES, *flags)
                cases[f"{way}, {size:,} tasks"] = command
        best = race(cases)
    for way in WAYS:
        start_up, few, many = (best[f"{way}, {size:,} tasks"].seconds for size in SIZES)
        target = None if way == "heft" else 5  # which tries every node for every task
        figure(f"{way}, 100,000 tasks, in KTH runs", many / best["KTH run"].seconds, at_most=target)
        figure(f"{way}, ten times the tasks", (many - start_up) / (few - start_up), at_most=13)


if __name__ == "__main__":
    main()
