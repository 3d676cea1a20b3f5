"""The smallest machine on which a workload meets a target, under rigid replay and with feedback.

The two answers differ. Under rigid replay users never change their pace. With feedback they keep
the waits of a small machine short by falling behind, and crowd a large one by running ahead.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from noctule.advice.capacity_result import Capacity, loses_jobs, where_in
from noctule.advice.capacity_search import (
    RIGID_LATENESS,
    Bound,
    parse_growth,
    parse_target,
)
from noctule.advice.capacity_trials import Search
from noctule.features.feedback.settings import FEEDBACK, USUAL_THRESHOLD
from noctule.metrics.numbers import format_value
from noctule.metrics.outcomes import fates
from noctule.model.errors import InputError
from noctule.model.workload import Workload
from noctule.plugin.settings import Settings, flag_of
from noctule.simulation.catalogue import with_folder_opened
from noctule.simulation.workloads import Source

NOT_FOR_CAPACITY = ("master", "roles", "sessions", "demand", "load")
_WHAT_IF = ("speed", "slurm_set", "window", "trim")
"""With any of these, a run on the present machine is not what the log recorded."""


def find_capacity(
    source: Source | Sequence[Source],
    target: str,
    *,
    growth: float | str = 1.0,
    draws: int | None = None,
    progress: Callable[[int, int], object] | None = None,
    **settings: Any,
) -> Capacity:
    """Search for the fewest nodes that meet a target such as `p95_wait<4h, mean_lateness<1d`.

    Args:
        growth: Of the demand, as a factor or as text such as `20%`.
        draws: The target must hold for this many seeds. Default: 5 under the policy `slurm`,
            whose timers are jittered; 3 if the workload is drawn at random, as it is by a recipe
            or a growth; else 1.
        progress: Called with the number of sizes tried, and 0.
        settings: Those of `simulate`. `nodes` or `platform` is the present machine, and
            `feedback` is 60 minutes unless it is set.
    """
    bounds, factor = parse_target(target), parse_growth(growth)
    if wrong := [name for name in NOT_FOR_CAPACITY if name in settings]:
        raise InputError(f"{flag_of(wrong[0])} does not apply to a search for capacity.")
    given = {
        name: value for name, value in settings.items() if value is not None and name != "feedback"
    }
    logged = {name: value for name, value in given.items() if name not in (*_WHAT_IF, "platform")}
    given, logged = (with_folder_opened({"workload": source} | each) for each in (given, logged))
    if "platform" in given:  # a folder has its own machine, on which the log was recorded
        logged.setdefault("platform", given["platform"])
    threshold = Settings([FEEDBACK], {"feedback": USUAL_THRESHOLD} | settings)[FEEDBACK]
    search = Search(given, logged, bounds, factor, draws, progress)
    advice = search.advice
    for replay, feedback in _replays(search.log, bounds, threshold, advice.warnings).items():
        search.answer(replay, feedback)
    if not any(advice.nodes.values()):
        advice.short = []
    advice.trials.sort(key=lambda trial: (trial["replay"] != "rigid", trial["nodes"]))
    advice.warnings += _cautions(advice, bounds, search.floor)
    advice.warnings = list(dict.fromkeys(advice.warnings))
    return advice


def _replays(
    log: Workload, bounds: list[Bound], threshold: float | None, warnings: list[str]
) -> dict[str, float | None]:
    """The replays to which the target applies, with their `feedback` settings."""
    has_users = any(job.user is not None for job in log.jobs)
    replays: dict[str, float | None] = {}
    if any(bound.metric not in RIGID_LATENESS for bound in bounds):
        replays["rigid"] = None
    if threshold is not None and has_users:
        replays["feedback"] = threshold
    elif any(bound.metric in RIGID_LATENESS for bound in bounds):
        cause = "--feedback is off" if has_users else f"no job of {log.name} has a user"
        raise InputError(f"--target: lateness needs feedback, but {cause}; bound a wait instead.")
    elif threshold is not None:
        warnings.append("No job has a user, so there is no answer with feedback.")
    return replays


def _cautions(advice: Capacity, bounds: list[Bound], floor: int) -> Iterator[str]:
    for replay, nodes in advice.nodes.items():
        own = [trial for trial in advice.trials if trial["replay"] == replay]
        trials, where, chosen = {t["nodes"]: t for t in own}, where_in(replay), advice.trial(replay)
        if lossy := [size for size, trial in trials.items() if loses_jobs(trial)]:
            yield (
                f"{where}, {len(lossy)} of the sizes tried did not run every job to its end, and "
                f"so miss the target. On {max(lossy):,} nodes: {fates(trials[max(lossy)])}."
            )
        if nodes is None or chosen is None:
            largest = "on which no job waits"
            if advice.kinds:
                largest = f"of {max(trials):,} nodes. Look at limits, reservations and the target"
            yield f"{where}, no machine meets the target, even one {largest}."
            continue
        if chosen["starved"]:
            yield (
                f"{where}, on {nodes:,} nodes: {fates(chosen)}. To rule that out, add "
                "max_wait to the target."
            )
        if nodes == floor and not advice.kinds:
            yield f"{where}, the size is set by the largest job, not by the target."
        larger = [
            trial
            for trial in own
            if trial["nodes"] > nodes
            and all(trial["counts"][k] >= n for k, n in chosen.get("counts", {}).items())
        ]
        if misses := [trial["nodes"] for trial in larger if trial["met"] is False]:
            yield (
                f"{where}, {nodes:,} nodes meet the target but {max(misses):,} do not: the figures "
                "do not fall at every added node, so leave a margin."
            )
        late = chosen["mean_lateness"]
        if late > 0 and not any(bound.metric in RIGID_LATENESS for bound in bounds):
            yield (
                f"With feedback on {nodes:,} nodes, users keep the waits short by falling "
                f"{format_value(late, 's')} behind on average. To bound that too, add "
                "mean_lateness to the target."
            )
