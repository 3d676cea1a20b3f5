"""The answer of a search for capacity, as the terminal and the page show it."""

from noctule.advice.capacity_result import Capacity
from noctule.metrics.labels import METRICS
from noctule.metrics.numbers import format_values

_USUAL = ("mean_wait", "utilization", "mean_lateness", "rejected", "killed", "starved")
_MET = {True: "yes", False: "no", None: "unsure"}
_RESOURCES = {"gpus": "GPUs", "nodes": "whole nodes"}


def answer_rows(advice: Capacity, bounded: list[str]) -> list[list[str]]:
    """The header first. A bounded figure is a range over the draws, and any other the worst."""
    keys = list(dict.fromkeys([*bounded, *_USUAL]))
    rows, lows, highs = [], [], []
    if advice.recorded:
        rows.append(["Present", "the log", f"{advice.recorded_nodes:,}", ""])
        lows, highs = [advice.recorded], [advice.recorded]
    for machine in "Present", "Smallest":
        for replay in advice.nodes:
            if trial := advice.trial(replay, present=machine == "Present"):
                rows.append([machine, replay, f"{trial['nodes']:,}", _MET[trial["met"]]])
                lows.append(trial | {key: trial["best"][key] for key in bounded})
                highs.append(trial)
    for key in keys:
        texts = format_values([each.get(key) for each in (*lows, *highs)], METRICS[key].unit)
        for at, row in enumerate(rows):
            row.append(" to ".join(dict.fromkeys(texts[at :: len(rows)])) * (key in highs[at]))
    return [["Machine", "Replay", "Nodes", "Met", *(METRICS[key].label for key in keys)], *rows]


def findings(advice: Capacity) -> list[str]:
    """Which nodes to add or remove, and which resource is short."""
    found = []
    for replay, nodes in advice.nodes.items() if advice.kinds else ():
        steps = [
            f"{'add' if step > 0 else 'remove'} {abs(step):,} {'to' if step > 0 else 'of'} the "
            f"{kind['present']:,} like {kind['like']} ({kind['description']})"
            + f", which are short of {_named(kind['short'])}"
            * (step > 0 and bool(kind["short"]))
            for kind in (advice.kinds if nodes else ())
            if (step := kind[replay] - kind["present"])
        ]
        if nodes:
            found.append(f"Nodes, {replay}: {'; '.join(steps) or 'keep the present ones'}.")
    present = [advice.trial(replay, present=True) for replay in advice.nodes]
    if advice.held and any(trial and trial["met"] is False for trial in present):
        held = ", ".join(f"{_RESOURCES.get(r, r)} {share:.0%}" for r, share in advice.held.items())
        found.append(
            f"Short: {_named(advice.short)}."
            if advice.short
            else "No shortage explains the miss, so look at limits, reservations and the policy."
        )
        found[-1] += f" Held while jobs waited on the present machine: {held}."
    return found


def _named(resources: list[str]) -> str:
    return " and ".join(_RESOURCES.get(resource, resource) for resource in resources)
