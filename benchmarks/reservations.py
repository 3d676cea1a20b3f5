"""The time to find a sequence of requests, beside iSBatch on the same runs.

Set ISBATCH_PYTHON to a Python that can import iSBatch. It runs once, for it takes minutes.
"""

import json
import os
from random import Random

from common import cost, figure, race, scratch

from noctule.theory.reservations import HPC, CheckpointCosts, Law, RequestSequence, advise_walltime

CHECKPOINT = 60
CASES = {
    "No checkpoints, 17,000 runs": (17_000, "NeverCheckpoint", ()),
    "Optional checkpoints, 200 runs": (
        200,
        "AdaptiveCheckpoint",
        ("--checkpoint-cost", CHECKPOINT),
    ),
}
ISBATCH = """
import json, sys, iSBatch as isb
source, strategy, seconds, answer = sys.argv[1:]
settings = isb.ResourceParameters()
settings.CR_strategy = isb.CRStrategy[strategy]
prices = isb.ClusterCosts(1, 1, 0, isb.StaticCheckpointMemoryModel(int(seconds), int(seconds)))
estimator = isb.ResourceEstimator(list(map(float, open(source))), settings)
with open(answer, "w") as file:
    json.dump(estimator.compute_request_sequence(prices), file)
"""


def distinct_runs(count):
    rng, runs = Random(0), set()
    while len(runs) < count:
        runs.add(round(rng.lognormvariate(8.5, 0.6), 2))
    return sorted(runs)


def expected_cost(steps, runs):
    """Of iSBatch's answer, which gives each reservation's work and whether it is saved."""
    milestones, saved = [], 0.0
    for work, saves in steps:
        milestones.append(round(saved + work, 2))
        saved = milestones[-1] if saves else saved
    flags = tuple(bool(saves) for _, saves in steps)
    sequence = RequestSequence(tuple(milestones), flags, CheckpointCosts(CHECKPOINT, CHECKPOINT))
    return sequence.expected_cost(Law(runs), HPC)


def main():
    with scratch() as folder:
        commands = {}
        for name, (count, _, flags) in CASES.items():
            (folder / f"{count}.txt").write_text("\n".join(map(str, distinct_runs(count))))
            commands[name] = ["noctule", "advise", "walltime", folder / f"{count}.txt", *flags]
        costs = race(commands)
        for name in CASES:
            figure(f"{name}: KTH runs", costs[name].seconds / costs["KTH run"].seconds, at_most=2)
            figure(f"{name}: MB", costs[name].megabytes, at_most=300)
        if not (python := os.environ.get("ISBATCH_PYTHON")):
            return print("iSBatch: skipped: set ISBATCH_PYTHON")
        for name, (count, strategy, flags) in CASES.items():
            source, answer = folder / f"{count}.txt", folder / "answer.json"
            theirs = cost([python, "-c", ISBATCH, source, strategy, CHECKPOINT, answer])
            figure(f"{name}: seconds of iSBatch", theirs.seconds)
            figure(f"{name}: times faster than iSBatch", theirs.seconds / costs[name].seconds)
            runs, kind = distinct_runs(count), "optional" if flags else "none"
            ours = advise_walltime(runs, HPC, kind, CheckpointCosts(CHECKPOINT, CHECKPOINT))
            excess = expected_cost(json.loads(answer.read_text()), runs) / ours.expected_cost - 1
            figure(f"{name}: iSBatch's sequence costs more by, in %", round(100 * excess, 6))


if __name__ == "__main__":
    main()
