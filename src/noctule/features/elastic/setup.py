"""Gives jobs their sizes, from their columns or by a draw, and the run its agents."""

from collections import Counter
from dataclasses import replace
from math import ceil
from random import Random
from typing import Any

from noctule.core.agent import Agent
from noctule.core.carrying import RESIZED
from noctule.core.cluster import Cluster
from noctule.features import elastic
from noctule.features.elastic.rules import RULES
from noctule.features.elastic.sizer import Sizer
from noctule.features.elastic.speedup import Amdahl, Model, fitted, parse_model
from noctule.formats.job_tables import now_used
from noctule.model.errors import InputError, as_input_error
from noctule.model.job import Job
from noctule.model.sizes import Sizes
from noctule.model.workload import JobSpec
from noctule.plugin.assembly import Assembly, Stage
from noctule.plugin.ledger import ledger_of
from noctule.plugin.settings import count, flag_of, share_or_percent
from noctule.plugin.traits import Trait, refuse, traits_of

_WHAT = "A job of changing size"
_CURE = "leave out --moldable, --malleable and the columns min_nodes and max_nodes"
_RIGID_ONLY = "requests", "speculative_backfilling", "stealing", "defer"
"""Their rules count on a job's size, or on its run time, staying what it was."""
_RIGID_POLICIES = "slurm", "batches", "heft"


class AllowedSizes(Agent):
    """Tells the cluster each job's sizes, by its workload and its id."""

    def __init__(self, sizes: dict[tuple[str, str], Sizes]) -> None:
        self._sizes = sizes

    def on_submit(self, cluster: Cluster, job: Job) -> None:
        if sizes := self._sizes.get((job.workload, job.id)):
            cluster.carrying.allow(job, sizes)

    def on_close(self, cluster: Cluster) -> None:
        jobs = cluster.record.jobs
        kinds = Counter(job.sizes.malleable for job in jobs if job.sizes)
        cluster.record.figures |= {
            "moldable_jobs": kinds[False],
            "malleable_jobs": kinds[True],
            "resizes": sum(each.reason == RESIZED for job in jobs for each in job.attempts),
        }


def install(assembly: Assembly) -> None:
    settings = assembly.settings
    if not (settings[elastic.MALLEABLE] or settings[elastic.MOLDABLE]):
        why = "has no effect without --malleable or --moldable; add one"
        settings.refuse_idle(elastic.SIZE_RANGE, why)
    sizes = _sizes_of_jobs(assembly)
    if not any(each.malleable for each in sizes.values()):
        why = "has no effect, since no job is malleable; add --malleable, or the column max_nodes"
        settings.refuse_idle(elastic.RESIZE_COST, why, elastic.RESIZE_INTERVAL)
    if not sizes:
        why = "has no effect, since every job is rigid; add --malleable, or the column max_nodes"
        return settings.refuse_idle(elastic.ELASTIC, why, elastic.SPEEDUP)
    _refuse_pairs(assembly)
    names = {name for job in assembly.workload.jobs for name in job.extra or ()}
    used = [name.lower() for name in names if elastic.column_of(name)]
    assembly.workload = replace(assembly.workload, notes=now_used(assembly.workload.notes, used))
    ledger_of(assembly, shares=False)
    assembly.add(Stage.SIZES, AllowedSizes(sizes))
    if rule := settings[elastic.ELASTIC]:
        assembly.needs_dynamic_jobs(elastic.ELASTIC)
        assembly.add(Stage.SIZES, Sizer(RULES[rule]()))
    elif settings[elastic.MALLEABLE] or settings[elastic.MOLDABLE]:
        assembly.warnings.append(
            "Without --elastic, a job keeps its recorded size unless your own code changes it, or "
            "it shrinks to survive."
        )


def _refuse_pairs(assembly: Assembly) -> None:
    settings = assembly.settings
    refuse(assembly, _WHAT, traits_of(assembly) & (Trait.BY_NODE | Trait.JOINED), _CURE)
    unfit = [flag_of(name) for name in _RIGID_ONLY if settings.named(name)]
    if (policy := settings.choice("policy")) in _RIGID_POLICIES:
        unfit.append(f"--policy {policy}")
    if assembly.portions:
        unfit.append("jobs that ask for GPUs")
    if unfit:
        raise InputError(f"{_WHAT} does not work with {unfit[0]}; {_CURE}.")
    if settings[elastic.RESIZE_COST] and settings.named("checkpoint"):
        raise InputError("--resize-cost does not work with --checkpoint; leave one out.")


def _sizes_of_jobs(assembly: Assembly) -> dict[tuple[str, str], Sizes]:
    settings, machine = assembly.settings, assembly.platform.size
    malleable, moldable = settings[elastic.MALLEABLE], settings[elastic.MOLDABLE]
    if malleable + moldable > 1 + 1e-9:
        raise InputError("--malleable and --moldable add up to more than all jobs; lower one.")
    with as_input_error(elastic.SPEEDUP.flag):
        default = parse_model(settings[elastic.SPEEDUP])
    ratio, rng = settings[elastic.SIZE_RANGE], Random(assembly.stream("elastic"))
    timing = settings[elastic.RESIZE_COST], settings[elastic.RESIZE_INTERVAL]
    found, rigid, assumed = {}, 0, 0
    for job in assembly.workload.jobs:
        draw = rng.random()  # for every job, so that a larger share keeps those of a smaller one
        with as_input_error(f"{assembly.workload.name}: job {job.id}"):
            bounds, own = _stated(job)
        if not (bounds or draw < malleable + moldable) or job.size > machine:
            continue
        model = (
            job.size and job.runtime is not None and fitted(own or default, job.size, job.runtime)
        )
        if not model:
            rigid += 1
            continue
        assumed += own is None
        least, most = bounds or (ceil(job.size / ratio), job.size * ratio)
        changes = bool(bounds) or draw < malleable
        sizes = Sizes(least, job.size, min(most, machine), model, changes, *timing)
        found[job.workload, job.id] = sizes
    if rigid:
        assembly.warnings.append(
            f"{rigid:,} of the jobs stay rigid: they have no run time or no node, or take less "
            "time than --speedup gives their communication alone."
        )
    if not assumed and found:
        why = "has no effect, since every job states its parallel_share; leave it out"
        settings.refuse_idle(elastic.SPEEDUP, why)
    elif assumed and not settings.given(elastic.SPEEDUP):
        assembly.warnings.append(
            f"{assumed:,} of the jobs state no parallel_share, and were given "
            f"{elastic.SPEEDUP.default}. The result depends on that guess: --speedup sets it."
        )
    return found


def _stated(job: JobSpec) -> tuple[tuple[int, int] | None, Model | None]:
    """The least and the most nodes in a job's own fields, and their speed-up."""
    given: dict[str, Any] = {}
    for field, value in (job.extra or {}).items():
        if (name := elastic.column_of(field)) and value not in (None, ""):
            try:
                given[name] = share_or_percent(value) if name == "parallel_share" else count(value)
            except ValueError as error:
                raise ValueError(f"its {name}: {error}") from None
    model = Amdahl(given["parallel_share"]) if "parallel_share" in given else None
    least, most = given.get("min_nodes", job.size), given.get("max_nodes", job.size)
    if least > most and "min_nodes" in given and "max_nodes" in given:
        raise ValueError(f"its min_nodes, {least}, is above its max_nodes, {most}; swap them")
    if not least <= job.size <= most:
        raise ValueError(
            f"its {job.size} nodes lie outside min_nodes to max_nodes, {least} to {most}; give "
            "its run time on a size within them"
        )
    return (least, most) if least < most else None, model
