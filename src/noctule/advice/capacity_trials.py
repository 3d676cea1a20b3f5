"""The runs of a search for capacity, and their comparison with the log."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import cache, partial
from math import ceil
from pathlib import Path
from typing import Any

from noctule.advice.capacity_evidence import held_while_waiting, recorded_figures, short_of
from noctule.advice.capacity_kinds import Counts, Kind, changes_for, fewest, kinds_in, resized
from noctule.advice.capacity_result import Capacity, in_range, loses_jobs, where_in
from noctule.advice.capacity_search import (
    RIGID_LATENESS,
    TARGETS,
    Bound,
    Figures,
    smallest,
)
from noctule.features.slurm.settings import SET
from noctule.formats.files import read_text
from noctule.generators.platforms import MAX_NODES
from noctule.metrics.demand import offered_load, waits_diverge
from noctule.metrics.numbers import format_value
from noctule.metrics.outcomes import COUNTS, count_starved
from noctule.model.errors import InputError
from noctule.model.job import Job
from noctule.model.platform import Platform
from noctule.model.units import format_duration
from noctule.plugin.basics import SEED
from noctule.plugin.settings import Settings
from noctule.simulation.simulation import Simulation
from noctule.simulation.workloads import READING, is_recipe, read_workload

_JITTER, _JITTERED_DRAWS = "5s", 5


class Search:
    def __init__(
        self,
        given: dict[str, Any],
        logged: dict[str, Any],
        bounds: list[Bound],
        growth: float,
        draws: int | None,
        progress: Callable[[int, int], object] | None,
    ) -> None:
        """`logged` are the settings that come nearest to what the log recorded."""
        self._bounds, self._progress, source = bounds, progress, given["workload"]
        self._is_twin = given.get("policy") == "slurm"
        jitter = {"slurm_jitter": _JITTER} if self._is_twin else {}
        self._given, self._logged = given, logged = jitter | given, jitter | logged
        self._is_as_logged = given.keys() == logged.keys() and (
            given.get("platform") == logged.get("platform")
        )
        if draws is None:
            draws = (
                _JITTERED_DRAWS if self._is_twin else 3 if growth != 1 or is_recipe(source) else 1
            )
        if draws < 1:
            raise InputError("--draws must be 1 or more.")
        first = Settings([SEED], given)[SEED]
        self._seeds = range(first, first + draws)
        reading = {k: v for k, v in given.items() if k in READING and k != "seed"}
        self._workloads = {
            seed: read_workload(source, seed=seed, demand=growth, **reading) for seed in self._seeds
        }
        self.log = log = self._workloads[first]
        if not all(workload.jobs for workload in self._workloads.values()):
            raise InputError(f"{log.name}: holds no job; `noctule workload describe` says why.")
        # Below the largest job, rejections would flatter the figures.
        self.floor = max(1, *(job.size for w in self._workloads.values() for job in w.jobs))
        self.advice = advice = Capacity({}, None, growth, draws)
        self._platform: Platform | None = None
        self._kinds: list[Kind] = []
        if "platform" in given or log.nodes or any(j.recorded_wait is not None for j in log.jobs):
            _, jobs, self._platform = self._run(given | {"demand": growth, "seed": first})
            advice.present_nodes = self._platform.size
            is_today = growth == 1 and self._is_as_logged
            _, in_log, machine = (None, jobs, self._platform) if is_today else self._run(logged)
            advice.recorded, advice.recorded_nodes = recorded_figures(in_log), machine.size
            advice.held = held_while_waiting(jobs, self._platform)
            advice.short = short_of(advice.held)
            kinds = kinds_in(self._platform, jobs)
            if "platform" in given or (len(kinds) > 1 and not log.nodes):
                self._kinds = kinds
                advice.kinds = [
                    {"like": k.like, "description": k.description, "present": k.present}
                    | {"short": short_of(held_while_waiting(jobs, self._platform, k.like))}
                    for k in kinds
                ]
        if "platform" in given:
            _check_machine(given["platform"], bool(self._kinds))

    def answer(self, replay: str, feedback: float | None) -> None:
        advice, log, floor = self.advice, self.log, self.floor
        bounds, trusted = self._against_the_log(replay, feedback)
        attempt = partial(self._attempt, replay, feedback, bounds, trusted)
        if self._kinds:
            counts = fewest(cache(partial(self._try_counts, attempt)), self._kinds)
            advice.nodes[replay] = None if counts is None else self._size(counts)
            for at, kind in enumerate(advice.kinds):
                kind[replay] = None if counts is None else counts[at]
            return
        needed = (offered_load(log.jobs, floor) or 0) * floor
        guess = min(max(floor, advice.present_nodes or 0, ceil(needed)), MAX_NODES)
        all_at_once = (sum(job.size for job in w.jobs) for w in self._workloads.values())
        meets = cache(partial(self._try_nodes, attempt))
        ceiling = min(max(2 * guess, *all_at_once), MAX_NODES)
        advice.nodes[replay] = smallest(meets, floor, guess, ceiling)
        if advice.present_nodes and advice.present_nodes >= floor:
            meets(advice.present_nodes)

    def _try_nodes(self, attempt: Callable[..., bool], nodes: int) -> bool:
        if self._is_twin:  # which reads the log in its own way
            own = self._given | {"demand": self.advice.growth, "nodes": nodes}
            return attempt([own | {"seed": seed} for seed in self._seeds], nodes=nodes)
        running = {k: v for k, v in self._given.items() if k not in READING}
        runs = []
        for seed, workload in self._workloads.items():
            if any(job.needs and job.needs.cores for job in workload.jobs):
                running["cores_per_node"] = self._given.get("cores_per_node")
                # Or else each smaller machine would be taken for the log's, and get larger nodes.
                workload = replace(workload, nodes=workload.nodes or MAX_NODES)
            runs.append(running | {"workload": workload, "seed": seed, "nodes": nodes})
        return attempt(runs, nodes=nodes)

    def _try_counts(self, attempt: Callable[..., bool], counts: Counts) -> bool:
        assert self._platform
        own, changes = (
            self._given | {"demand": self.advice.growth},
            changes_for(self._kinds, counts),
        )
        if "platform" in own and (self._is_twin or SET.name in own):
            earlier = [change.text for change in SET.parse(own.get(SET.name, "")) or ()]
            own[SET.name] = earlier + changes or None
        elif changes:
            own["platform"] = resized(self._platform, changes)
        named = {kind.like: count for kind, count in zip(self._kinds, counts, strict=True)}
        runs = [own | {"seed": seed} for seed in self._seeds]
        return attempt(runs, nodes=self._size(counts), counts=named)

    def _size(self, counts: Counts) -> int:
        return (self.advice.present_nodes or 0) + sum(counts) - sum(k.present for k in self._kinds)

    def _attempt(
        self,
        replay: str,
        feedback: float | None,
        bounds: list[Bound],
        trusted: bool,
        settings: list[dict[str, Any]],
        **machine: Any,
    ) -> bool:
        advice = self.advice
        runs = [self._run(each | {"feedback": feedback})[0] for each in settings]
        worst, best = _extremes(runs, max), _extremes(runs, min)
        # Turning jobs away shortens the waits of the others, which is no way to meet a target.
        meets = not loses_jobs(worst) and all(bound.holds(worst) for bound in bounds)
        if self._log_refutes(**machine):
            meets = False
        met = None if meets and not trusted else meets
        advice.trials.append({"replay": replay, **machine, "met": met, **worst, "best": best})
        # Of a described machine, what a smaller one rejects is among the cautions.
        if not self._kinds or machine["nodes"] == advice.present_nodes:
            advice.warnings += runs[0]["warnings"]
        if self._progress:
            self._progress(len(advice.trials), 0)
        return meets

    def _log_refutes(self, nodes: int, counts: dict[str, int] | None = None) -> bool:
        """Whether the real machine missed the target, with no fewer nodes and no more work."""
        advice = self.advice
        if advice.growth < 1 or not self._is_as_logged:
            return False
        is_larger = nodes > (advice.present_nodes or 0)
        is_larger |= any((counts or {})[kind.like] > kind.present for kind in self._kinds)
        known = [bound for bound in self._bounds if bound.metric in advice.recorded]
        return not is_larger and not all(bound.holds(advice.recorded) for bound in known)

    def _against_the_log(self, replay: str, feedback: float | None) -> tuple[list[Bound], bool]:
        """The bounds to search with, and whether the replay of the present agrees with the log."""
        advice, recorded = self.advice, self.advice.recorded
        if not recorded:
            return self._bounds, True
        today = self._logged | {"feedback": feedback}
        seeds = self._seeds if self._is_twin else self._seeds[:1]
        runs = [self._run(today | {"seed": seed})[0] for seed in seeds]
        worst, best = _extremes(runs, max), _extremes(runs, min)
        if worst["mean_wait"] is None:
            return self._bounds, True
        advice.replayed[replay] = {key: (best[key], worst[key]) for key in recorded}
        faults = [
            key
            for key in dict.fromkeys([*(bound.metric for bound in self._bounds), "mean_wait"])
            if key in recorded
            and waits_diverge(recorded[key], min(max(recorded[key], best[key]), worst[key]))
        ]
        bounds, margins = [], ""
        for bound in self._bounds:
            key = bound.metric
            if key in recorded and bound.holds(recorded) not in map(bound.holds, (best, worst)):
                faults.insert(0, key)
                if bound.holds(worst):
                    bound = Bound(key, False, bound.value * worst[key] / recorded[key])
                    margins += (
                        f" To allow for that, the search held the simulated {key} to "
                        f"{format_duration(bound.value)}."
                    )
            bounds.append(bound)
        if faults:
            key = faults[0]
            advice.warnings.append(
                f"{where_in(replay)} on the present {advice.recorded_nodes:,} nodes and demand, "
                f"{key} is {in_range(best[key], worst[key])}, against "
                f"{format_value(recorded[key], 's')} in the log. The replay disagrees with the "
                f"real system, so no size is called met, and the sizes are rough.{margins}"
            )
        return bounds, not faults

    @staticmethod
    def _run(settings: dict[str, Any]) -> tuple[Figures, Sequence[Job], Platform]:
        # A policy that is given as an object must begin each run afresh.
        own = {k: v if k in ("workload", "platform") else deepcopy(v) for k, v in settings.items()}
        if own.get("demand") == 1:
            del own["demand"]
        simulation = Simulation(own.pop("workload"), **own)
        made = simulation.finish()
        starved = {"starved": count_starved(made._record, made.summary)}
        figures = RIGID_LATENESS | made.summary | starved
        return figures, made._record.jobs, simulation.cluster.platform


def _extremes(runs: list[Figures], pick: Callable[..., Any]) -> Figures:
    return {
        key: pick((run[key] for run in runs if run[key] is not None), default=None)
        for key in (*TARGETS, *COUNTS)
    }


def _check_machine(platform: str | Path | Platform, is_used: bool) -> None:
    if (
        platform.network
        if isinstance(platform, Platform)
        else read_text(platform).lstrip()[:1] == "<"
    ):
        raise InputError(
            "--platform: nodes cannot be added to a network in XML; give a slurm.conf, the output "
            "of sinfo, a table of nodes, or --nodes."
        )
    if not is_used:
        raise InputError("--platform: none of its nodes can hold any of the jobs; correct it.")
