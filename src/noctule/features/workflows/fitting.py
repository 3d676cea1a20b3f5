"""Tasks as jobs of one machine: their nodes, their files and their bottom levels."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import cache
from math import ceil, inf

from noctule.features.workflows import EXCLUSIVE_TASKS
from noctule.features.workflows.lengths import length_of, speeds_of
from noctule.model import tasks
from noctule.model.errors import InputError, first_few
from noctule.model.graphs import Cycle, children_first
from noctule.model.needs import WHOLE, Layout, Needs
from noctule.model.platform import Platform
from noctule.model.profiles import Composed, Delay, Pfs
from noctule.model.workload import JobSpec, Workload
from noctule.plugin.basics import SPEED
from noctule.plugin.selection import CORES_PER_NODE, DEMAND
from noctule.plugin.settings import Settings
from noctule.theory.task_graphs import bottom_levels

_AMOUNTS = tasks.CORES, tasks.MEMORY, tasks.READ, tasks.WRITTEN


def fit(workload: Workload, platform: Platform, settings: Settings) -> Workload:
    jobs = list(map(copy, workload.jobs))
    own = list(filter(tasks.is_task, jobs))
    if own and settings.given(DEMAND):
        raise InputError(
            f"{DEMAND.flag} would copy or remove single tasks of {workload.name}; repeat a "
            'workflow with a recipe of the kind "workflows".'
        )
    _check_amounts(own, workload.name)
    speeds = speeds_of(platform)
    fastest, slowest = max(speeds)[0], min(speeds)[0]
    _set_levels(jobs, fastest, settings[SPEED], workload.name)
    notes = _give_nodes(own, platform, settings)
    if fastest > slowest and own:
        notes.append(
            "The hosts differ in speed. A task takes its recorded time on the fastest, and "
            f"{fastest / slowest:.3g} times as long on the slowest."
        )
        for job in own:
            job.walltime *= fastest / slowest
    for job in own if settings.named("io") else ():
        _add_files(job, workload.name)
    return replace(workload, jobs=jobs, notes=[*workload.notes, *notes])


def _check_amounts(jobs: Sequence[JobSpec], place: str) -> None:
    """A table or a Batsim workload may hold anything in these fields."""
    for job in jobs:
        for name, value in (job.extra or {}).items():
            if name in _AMOUNTS and not (isinstance(value, int | float) and 0 <= value < 1e30):
                raise InputError(
                    f"{place}: job {job.id} has {name} = {value!r}; give a number from 0 up."
                )


def _set_levels(jobs: Sequence[JobSpec], fastest: float, speed: float, place: str) -> None:
    """Of tasks, and of any other job that has a parent or a child."""
    parents = tasks.parents_among(jobs)
    followed = set[int]().union(*parents)
    lengths = [
        length_of(job, fastest) / speed
        if (job.ties and job.ties.after) or at in followed or tasks.is_task(job)
        else None
        for at, job in enumerate(jobs)
    ]
    try:
        order = children_first(parents)
    except Cycle as error:
        cycle = first_few([jobs[at].id for at in error.tasks])
        raise InputError(
            f"{place}: jobs follow one another in a cycle ({cycle}), so none of them could "
            "start; remove one of those dependencies."
        ) from None
    levels = bottom_levels([length or 0.0 for length in lengths], parents, order=order)
    for job, length, level in zip(jobs, lengths, levels, strict=True):
        if length is not None:
            job.bottom_level = level


def _give_nodes(jobs: Sequence[JobSpec], platform: Platform, settings: Settings) -> list[str]:
    """Gives a warning if nothing says how many cores a node has, and some task has several."""
    kinds = Layout(platform).kinds
    most = max(kind.cores for kind in kinds)
    has_memory = any(kind.memory < inf for kind in kinds)
    shares = most > 1 and not settings[EXCLUSIVE_TASKS]
    if most == 1 or not jobs:
        why = "has no effect, since tasks share no node here; leave it out"
        settings.refuse_idle(EXCLUSIVE_TASKS, why)
    is_known = most > 1 or settings.given(CORES_PER_NODE)
    # Where any node will do, a job that states no needs keeps the plan to a count of nodes.
    smallest = min(kind.cores for kind in kinds), min(kind.memory for kind in kinds)

    @cache
    def shape(cores: float, memory: float, stated: Needs | None) -> tuple[int, Needs | None]:
        size = ceil(cores / most) if is_known else 1
        cores, memory = cores / size if is_known else 1.0, memory / size * has_memory
        if not shares and cores <= smallest[0] and memory <= smallest[1]:
            return size, stated
        return size, (stated or WHOLE)._replace(cores=cores, memory=memory, exclusive=not shares)

    wide = 0
    for job in jobs:
        extra = job.extra or {}
        if not (job.needs and job.needs.cores) and job.size == 1:  # else its row has said more
            cores = extra[tasks.CORES] or 1.0
            job.size, job.needs = shape(cores, extra.get(tasks.MEMORY, 0.0), job.needs)
            wide += cores > 1
    note = (
        f"{wide:,} of the tasks use several cores, and each is given one node, since the cores "
        f"of a node are not known. Add {CORES_PER_NODE.flag}, or describe them with --platform."
    )
    return [note] if wide and not is_known else []


def _add_files(job: JobSpec, place: str) -> None:
    """It reads its inputs, works, and writes its outputs."""
    if file := (job.extra or {}).get(tasks.UNSIZED):
        raise InputError(
            f"{place}: --io needs the size of {file!r}, a file of task {job.id}; give it "
            "sizeInBytes."
        )
    read, written = ((job.extra or {}).get(name, 0) for name in (tasks.READ, tasks.WRITTEN))
    if (read or written) and isinstance(job.profile, Delay) and job.size:
        steps = Pfs(read / job.size, 0.0), job.profile, Pfs(0.0, written / job.size)
        job.profile = Composed(tuple(step for step in steps if step != Pfs(0.0, 0.0)))
