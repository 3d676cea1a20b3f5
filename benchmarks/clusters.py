"""EASY on shared nodes: two real clusters, and the growth with nodes and jobs together."""

import random
from pathlib import Path

from common import data, figure, noctule_run, race, scratch

SIZES = (2, 10), (100, 5000), (1000, 50_000)
"""Nodes and jobs. The first measures the start-up."""
CORES, LOAD, MEAN_SECONDS = 32, 0.9, 3600


def write_log(path: Path, nodes: int, jobs: int) -> None:
    """Jobs of one node, which offer the cores the same load at every size."""
    draw, now, shares = random.Random(1), 0.0, (1, 2, 4, 8, 16, 32)
    gap = MEAN_SECONDS * sum(shares) / len(shares) / (LOAD * nodes * CORES)
    rows = ["job_id,submit,runtime,walltime,nodes,cpus,memory_per_node"]
    for number in range(jobs):
        now += draw.expovariate(1 / gap)
        runtime, cores = 1 + round(draw.expovariate(1 / MEAN_SECONDS)), draw.choice(shares)
        memory = cores * draw.choice((1, 2, 4))
        rows.append(f"{number},{now:.1f},{runtime},{2 * runtime},1,{cores},{memory}G")
    path.write_text("\n".join(rows))


def main() -> None:
    real = {
        "UB week": ("ub_week.csv.gz", "ub_slurm.conf", 6),
        "Alibaba": ("alibaba_2023_pods.csv.gz", "alibaba_2023_nodes.csv.gz", 4),
    }
    with scratch() as folder:
        out, cases = folder / "out", {}
        for name, (log, machine, _) in real.items():
            flags = "--platform", data(f"clusters/{machine}")
            cases[name] = noctule_run(data(f"clusters/{log}"), out, *flags)
        for nodes, jobs in SIZES:
            write_log(log := folder / f"{jobs}.csv", nodes, jobs)
            flags = "--nodes", nodes, "--cores-per-node", CORES, "--memory-per-node", "128G"
            cases[f"{nodes:,} nodes, {jobs:,} jobs"] = noctule_run(log, out, *flags)
        best = race(cases)
    for name, (_, _, target) in real.items():
        figure(f"{name}, in KTH runs", best[name].seconds / best["KTH run"].seconds, at_most=target)
    start_up, few, many = (best[f"{nodes:,} nodes, {jobs:,} jobs"].seconds for nodes, jobs in SIZES)
    figure("Ten times the nodes and the jobs", (many - start_up) / (few - start_up), at_most=20)


if __name__ == "__main__":
    main()
