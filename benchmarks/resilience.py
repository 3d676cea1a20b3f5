"""One NEXT plan for 100,000 nodes, and a month of a large machine that fails every hour."""

import subprocess
import sys

from common import HERE, ROUNDS, cost, figure, noctule_run, race, scratch

RECIPE = HERE.parent / "workloads" / "capability.toml"
FAILING = (
    *("--failures", "exponential:platform=1h", "--downtime", "1h"),
    *("--checkpoint", "young-daly", "--checkpoint-cost", "5m"),
)
STEALING = ("--policy", "conservative", "--stealing", 111)
MONTHS = {
    "EASY": (),
    "conservative": ("--policy", "conservative"),
    "conservative, stealing 111": STEALING,
}
# A plan is far shorter than Python's start, so it is timed from within.
SLOWEST_PLAN = f"""
from itertools import product, takewhile
from time import process_time
from timeit import repeat
import numpy as np
from noctule.theory.resilience import *

NODES, AGE, MTBF = 100_000, 100 * 86_400, 3650 * 86_400
laws = Exponential(MTBF), Weibull(MTBF, 0.5), Gamma(MTBF, 0.5), LogNormal(MTBF, 2.51)
seconds = []
for law, checkpoint in product(laws, (60, 600)):
    ages = np.full(NODES, float(AGE))
    failures = draw_failures(law, NODES, np.random.default_rng(0))
    for time, node in takewhile(lambda failure: failure[0] < AGE, failures):
        ages[node] = AGE - time
    plan = lambda: plan_next(law, ages, 48 * 3600, checkpoint)
    seconds.append(min(repeat(plan, timer=process_time, number=1, repeat={ROUNDS + 1})))
print(max(seconds))
"""


def main():
    with scratch() as folder:
        log, out = folder / "month.swf", folder / "run"
        cost(["noctule", "workload", "generate", RECIPE, "--out", log])
        cases = {name: noctule_run(log, out, *FAILING, *flags) for name, flags in MONTHS.items()}
        overloaded = "conservative, stealing 111, overloaded"
        cases[overloaded] = noctule_run(log, out, *FAILING, *STEALING, "--load", 0.9)
        costs = race(cases)
    unit = costs["KTH run"].seconds
    for name in cases:
        ratio, target = costs[name].seconds / unit, None if name == overloaded else 5
        figure(f"A month of 49,152 nodes, {name}, in KTH runs", ratio, at_most=target)
    plan = float(subprocess.check_output([sys.executable, "-c", SLOWEST_PLAN]))
    figure("The slowest NEXT plan for 100,000 nodes, in ms", 1000 * plan)
    figure("The same in KTH runs", plan / unit, at_most=0.1)


if __name__ == "__main__":
    main()
