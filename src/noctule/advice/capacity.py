"""The smallest machine on which a workload meets a target, under rigid replay and with feedback.

The two answers differ. Under rigid replay users never change their pace. With feedback they keep
the waits of a small machine short by falling behind, and crowd a large one by running ahead.
"""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cache, partial
from math import ceil
from typing import Any, NamedTuple

from noctule.features.feedback.settings import FEEDBACK, USUAL_THRESHOLD
from noctule.generators.platforms import MAX_NODES
from noctule.metrics.demand import offered_load, waits_diverge
from noctule.metrics.jobs import mean
from noctule.metrics.labels import METRICS, format_value
from noctule.metrics.outcomes import COUNTS, count_starved, fates
from noctule.model.choices import suggestion
from noctule.model.errors import InputError
from noctule.model.units import format_duration, parse_duration
from noctule.model.workload import Workload
from noctule.plugin.basics import SEED
from noctule.plugin.settings import Settings, flag_of, number, percent
from noctule.simulation.simulation import simulate
from noctule.simulation.workloads import READING, Source, is_recipe, read_workload

RIGID_LATENESS = {"mean_lateness": 0.0, "relative_lateness": 1.0, "additional_lateness": 0.0}
TARGETS = (
    *("mean_wait", "p95_wait", "max_wait", "mean_response", "max_response"),
    *("area_weighted_response", "mean_bounded_slowdown", "weighted_slowdown"),
    *("makespan", "utilization", *RIGID_LATENESS),
)
"""The figures that tend to fall as the machine grows."""
NOT_FOR_CAPACITY = ("platform", "master", "roles", "sessions", "demand", "load")
MISSES_BELOW = 3
"""Waits do not fall at every added node, so the search ends only after this many misses."""

Figures = dict[str, Any]


class Bound(NamedTuple):
    metric: str
    strict: bool
    value: float

    def holds(self, figures: Figures) -> bool:
        if (figure := figures[self.metric]) is None:
            raise InputError(f"--target: {self.metric} has no value on this workload.")
        return bool(figure < self.value if self.strict else figure <= self.value)


@dataclass
class Capacity:
    """What `find_capacity` returns.

    Attributes:
        nodes: "rigid" and "feedback" -> the smallest machine, or None if no size is enough.
        present_nodes: The size of the workload's own machine, if it is known.
        growth: The factor on the demand.
        draws: How many workloads each size was tried with.
        trials: For each replay and size tried: `replay`, `nodes`, `met`, and the worst value
            over the draws of each figure and count of jobs.
    """

    nodes: dict[str, int | None]
    present_nodes: int | None
    growth: float
    draws: int
    trials: list[Figures] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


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
        draws: The target must hold for this many seeds. Default: 3 if the workload is drawn at
            random, as it is by a recipe or a growth; else 1.
        progress: Called with the number of sizes tried, and 0.
        settings: Those of `simulate`. `nodes` is the present machine, and `feedback` is 60 minutes
            unless it is set.
    """
    bounds, factor = parse_target(target), parse_growth(growth)
    if wrong := [name for name in NOT_FOR_CAPACITY if name in settings]:
        raise InputError(f"{flag_of(wrong[0])} does not apply to a search for capacity.")
    own = Settings([SEED, FEEDBACK], {"feedback": USUAL_THRESHOLD} | settings)
    reading = {k: v for k, v in settings.items() if k in READING and k != "seed"}
    running = {k: v for k, v in settings.items() if k not in READING and k != "feedback"}
    if draws is None:
        draws = 3 if factor != 1 or is_recipe(source) else 1
    if draws < 1:
        raise InputError("--draws must be 1 or more.")
    workloads = {
        seed: read_workload(source, seed=seed, demand=factor, **reading)
        for seed in range(own[SEED], own[SEED] + draws)
    }
    log = workloads[own[SEED]]
    if not all(workload.jobs for workload in workloads.values()):
        raise InputError(f"{log.name}: holds no job; `noctule workload describe` says why.")
    advice = Capacity({}, log.nodes, factor, draws)
    if any(job.needs and job.needs.cores for job in log.jobs):
        running["cores_per_node"] = settings.get("cores_per_node")
        # Or else each smaller machine would be taken for the log's own, and get larger nodes.
        workloads = {seed: replace(w, nodes=w.nodes or MAX_NODES) for seed, w in workloads.items()}

    def run(workload: Workload, **further: Any) -> Figures:
        # A policy that is given as an object must begin each run afresh.
        made = simulate(workload, **deepcopy(running) | further)
        return made.summary | {"starved": count_starved(made._record, made.summary)}

    def attempt(replay: str, threshold: float | None, nodes: int) -> bool:
        runs = [run(w, seed=seed, nodes=nodes, feedback=threshold) for seed, w in workloads.items()]
        runs = [RIGID_LATENESS | figures for figures in runs]
        worst = {
            key: max((r[key] for r in runs if r[key] is not None), default=None)
            for key in (*TARGETS, *COUNTS)
        }
        # Turning jobs away shortens the waits of the others, which is no way to meet a target.
        met = not _loses_jobs(worst) and all(bound.holds(worst) for bound in bounds)
        advice.trials.append({"replay": replay, "nodes": nodes, "met": met, **worst})
        advice.warnings += runs[0]["warnings"]
        if progress:
            progress(len(advice.trials), 0)
        return met

    # Below the largest job, rejections would flatter the figures. At the ceiling no job can wait.
    floor = max(1, *(max(job.size for job in w.jobs) for w in workloads.values()))
    needed = (offered_load(log.jobs, floor) or 0) * floor
    guess = min(max(floor, log.nodes or 0, ceil(needed)), MAX_NODES)
    ceiling = min(
        max(2 * guess, *(sum(j.size for j in w.jobs) for w in workloads.values())), MAX_NODES
    )
    for replay, threshold in _replays(log, bounds, own[FEEDBACK], advice.warnings).items():
        meets = cache(partial(attempt, replay, threshold))
        advice.nodes[replay] = smallest(meets, floor, guess, ceiling)
        if log.nodes and log.nodes >= floor:
            meets(log.nodes)
    advice.trials.sort(key=lambda trial: (trial["replay"] != "rigid", trial["nodes"]))
    advice.warnings += _cautions(advice, bounds, floor)
    if log.nodes and any(job.recorded_wait for job in log.jobs):
        today = read_workload(source, seed=own[SEED], **reading)
        advice.warnings += _against_the_log(
            today, run(today, seed=own[SEED], speed=1, window=None, trim=0)
        )
    advice.warnings = list(dict.fromkeys(advice.warnings))
    return advice


def parse_target(target: str) -> list[Bound]:
    bounds = []
    for part in re.split(r"(?:[,;&]+|\band\b)(?=\s*[a-z])", target.lower()):
        if not (match := re.fullmatch(r"\s*([\w-]+)\s*<(=?)\s*(-?)(\S.*?)\s*", part)):
            raise InputError(
                f"--target: write {part.strip()!r} as an upper bound, such as 'p95_wait<4h', in "
                "quotes so that the shell leaves it whole."
            )
        metric, text = match[1].replace("-", "_"), match[4]
        if metric not in TARGETS:
            raise InputError(
                f"--target: there is no figure {metric!r}.{suggestion(metric, TARGETS)} "
                f"The choices are: {', '.join(TARGETS)}."
            )
        try:
            value = parse_duration(text) if METRICS[metric].unit == "s" else number(percent(text))
        except ValueError as error:
            raise InputError(f"--target: {error}.") from None
        if metric == "utilization" and value > 1:
            raise InputError(f"--target: write a utilization as 80% or 0.8, not as {text}.")
        bounds.append(Bound(metric, not match[2], -value if match[3] else value))
    return bounds


def parse_growth(growth: float | str) -> float:
    """A factor. As text, a bare number that could as well be a share or a percentage is refused.

    >>> parse_growth("25%"), parse_growth("-10%"), parse_growth("1.25"), parse_growth("0.5x")
    (1.25, 0.9, 1.25, 0.5)
    """
    text = str(growth).strip().lower()
    try:
        factor = number(percent(text.removesuffix("x"))) + text.endswith("%")
    except ValueError:
        factor = 0.0
    bare = isinstance(growth, str) and not text.endswith(("%", "x"))
    if factor <= 0 or (bare and not 1 <= factor < 5):
        raise InputError(f"--growth: write {growth!r} as a rise, such as 20%, or a factor: 1.2x.")
    return factor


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


def smallest(meets: Callable[[int], bool], floor: int, guess: int, ceiling: int) -> int | None:
    """Doubling, then bisection, then a look at the sizes just below. None if no size is enough."""
    low, high = floor, guess
    while not meets(high):
        if high >= ceiling:
            return None
        low, high = high + 1, min(2 * high, ceiling)
    best = nodes = low + bisect_left(range(low, high), True, key=meets)
    while (nodes := nodes - 1) >= max(best - MISSES_BELOW, floor):
        best = nodes if meets(nodes) else best
    return best


def _loses_jobs(figures: Figures) -> bool:
    return bool(figures["rejected"] or figures["killed"])


def _cautions(advice: Capacity, bounds: list[Bound], floor: int) -> Iterator[str]:
    for replay, nodes in advice.nodes.items():
        trials = {trial["nodes"]: trial for trial in advice.trials if trial["replay"] == replay}
        where = "With feedback" if replay == "feedback" else "Under rigid replay"
        if lossy := [size for size, trial in trials.items() if _loses_jobs(trial)]:
            yield (
                f"{where}, {len(lossy)} of the sizes tried did not run every job to its end, and "
                f"so miss the target. On {max(lossy):,} nodes: {fates(trials[max(lossy)])}."
            )
        if nodes is None:
            yield f"{where}, no machine meets the target, even one on which no job waits."
            continue
        if trials[nodes]["starved"]:
            yield (
                f"{where}, on {nodes:,} nodes: {fates(trials[nodes])}. To rule that out, add "
                "max_wait to the target."
            )
        if nodes == floor:
            yield f"{where}, the size is set by the largest job, not by the target."
        if misses := [size for size, trial in trials.items() if size > nodes and not trial["met"]]:
            yield (
                f"{where}, {nodes:,} nodes meet the target but {max(misses):,} do not: the figures "
                "do not fall at every added node, so leave a margin."
            )
        late = trials[nodes]["mean_lateness"]
        if late > 0 and not any(bound.metric in RIGID_LATENESS for bound in bounds):
            yield (
                f"With feedback on {nodes:,} nodes, users keep the waits short by falling "
                f"{format_value(late, 's')} behind on average. To bound that too, add "
                "mean_lateness to the target."
            )


def _against_the_log(log: Workload, figures: Figures) -> Iterator[str]:
    recorded = mean([job.recorded_wait for job in log.jobs if job.recorded_wait is not None])
    simulated = figures["mean_wait"]
    if recorded is not None and simulated is not None and waits_diverge(recorded, simulated):
        yield (
            f"On the present {log.nodes:,} nodes and demand, the simulated mean wait is "
            f"{format_duration(simulated)}, against {format_duration(recorded)} in the log. The "
            "real system has rules that this policy lacks, so take the sizes as rough."
        )
