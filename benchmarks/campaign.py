"""What a campaign costs beyond its simulations: 500 runs of 2,000 jobs on two workers.

The target is about elapsed time, so it needs two idle cores. The ratio of CPU times does not.
With SAMPLE=10, the simulations alone are timed on 10 of the 50 seeds, and their time is scaled.
"""

import os
import shutil
import time

from common import HERE, ROUNDS, cost, figure, python, scratch

ORDERS = ("fcfs", "spf", "saf", "lpf", "laf")
POLICIES = ("easy", "conservative")
SAMPLE = int(os.environ.get("SAMPLE", 50))
RECIPE = HERE.parent / "workloads" / "poisson.toml"

FILE = """
[run]
workload = "recipe.toml"
"workload.jobs" = 2000
[grid]
policy = {policies}
order = {orders}
seed = "1..{seeds}"
"""
ALONE = """
import time, tomllib
from pathlib import Path
from noctule import simulate

folder = Path({folder!r})
recipe = tomllib.loads((folder / "recipe.toml").read_text()) | dict(jobs=2000)
simulate(recipe)  # imports are no part of the simulations
start = time.process_time()
for policy in {policies}:
    for order in {orders}:
        for seed in range(1, {seeds} + 1):
            run = simulate(recipe, policy=policy, order=order, seed=seed)
            run.save(folder / "alone" / f"{{policy}}-{{order}}-{{seed}}")
(folder / "seconds").write_text(str(time.process_time() - start))
"""

with scratch() as folder:
    shutil.copy(RECIPE, folder / "recipe.toml")
    grid = {"policies": list(POLICIES), "orders": list(ORDERS)}

    def campaign(seeds):
        (file := folder / f"{seeds}.toml").write_text(FILE.format(seeds=seeds, **grid))
        start = time.monotonic()
        spent = cost(["noctule", "campaign", file, "--out", file.with_suffix(""), "--workers", 2])
        return spent, time.monotonic() - start

    def one_round():
        for made in ("alone", "50"):
            shutil.rmtree(folder / made, ignore_errors=True)
        cost(python(ALONE.format(folder=str(folder), seeds=SAMPLE, **grid)))
        own = float((folder / "seconds").read_text()) * 50 / SAMPLE
        spent, elapsed = campaign(50)
        print(f"  alone {own:.1f} s; campaign {spent.seconds:.1f} s, elapsed {elapsed:.1f} s")
        return own, spent, elapsed

    own, large, elapsed = map(min, zip(*(one_round() for _ in range(ROUNDS)), strict=True))
    figure("500 simulations in one loop, CPU seconds", own)
    figure("The campaign with its report, CPU seconds", large.seconds)
    figure("The campaign with its report, elapsed seconds", elapsed)
    figure("Its CPU / the simulations' CPU", large.seconds / own, at_most=1.3)
    figure("Its elapsed time / half the simulations' CPU", elapsed / (own / 2), at_most=1.3)
    figure("Largest process with 500 runs, MB", large.megabytes)
    figure("Largest process with 50 runs, MB", campaign(5)[0].megabytes)
    figure("The 500 runs' command again, CPU seconds", campaign(50)[0].seconds)
