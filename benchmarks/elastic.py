"""Thirty days of malleable jobs on 128 nodes, under EASY and each rule for sizes."""

from common import HERE, figure, noctule_run, race, scratch

RULES = "min", "average", "pref"
RECIPE = HERE.parent / "workloads" / "malleable.toml"

with scratch() as folder:
    costs = race({rule: noctule_run(RECIPE, folder / "run", "--elastic", rule) for rule in RULES})

for rule in RULES:
    figure(f"{rule}, in KTH runs", costs[rule].seconds / costs["KTH run"].seconds, at_most=5)
