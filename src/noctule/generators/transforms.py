"""Selecting and scaling a workload. Each function gives a new one, and counts what it changed."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise
from math import floor, fsum, inf
from operator import attrgetter, is_not, sub
from random import Random

from noctule.generators.recipes import MAX_JOBS
from noctule.generators.ties import UNTIED, tie_copies, with_orphans_held
from noctule.metrics.demand import offered_load, work_measure
from noctule.model.calendar import Calendar, TimeZone, zone_named
from noctule.model.errors import InputError
from noctule.model.seeds import stream_seed
from noctule.model.tasks import is_task
from noctule.model.units import DAY, WEEK
from noctule.model.workload import NO_TIES, JobSpec, Workload


def in_time_zone(workload: Workload, name: str) -> Workload:
    """The log with its clock in this zone.

    Times that were differences of local dates lose the hours that the clock jumped.
    """
    if not (old := workload.calendar):
        raise InputError(f"{workload.name}: has no dates; leave out --time-zone.")
    origin = old.unix_time if old.zone else Calendar(0, TimeZone(0, name)).time((old.start, None))
    calendar = Calendar.from_unix(origin, zone_named(name))

    def corrected(job: JobSpec) -> JobSpec:
        ties = job.ties or NO_TIES
        spans = [job.submit, ties.eligible, ties.recorded_hold, job.recorded_wait or 0.0]
        moments = [calendar.time((old.start + moment, None)) for moment in accumulate(spans)]
        new = [moments[0], *(max(later - earlier, 0.0) for earlier, later in pairwise(moments))]
        if sum(map(abs, map(sub, new, spans))) < 1:
            return job
        submit, eligible, hold, wait = (round(seconds, 6) for seconds in new)
        return replace(
            job,
            submit=submit,
            recorded_wait=job.recorded_wait and wait,
            ties=job.ties and ties._replace(eligible=eligible, recorded_hold=hold),
        )

    jobs = workload.jobs if old.zone else list(map(corrected, workload.jobs))
    moved = {"times corrected for a change of the clock": sum(map(is_not, jobs, workload.jobs))}
    result = _with(workload, sorted(jobs, key=attrgetter("submit")), changed=moved)
    result.calendar = calendar
    return result


def select_partitions(workload: Workload, names: Collection[str]) -> Workload:
    """The jobs of these partitions. The size of the whole machine no longer applies to them."""
    known = {job.partition for job in workload.jobs if job.partition is not None}
    if unknown := [name for name in names if name not in known]:
        choices = f"choose among {', '.join(sorted(known)[:50])}" if known else "it names none"
        raise InputError(f"{workload.name}: no job is in partition {unknown[0]!r}; {choices}.")
    jobs = [job for job in workload.jobs if job.partition in names]
    selected = _with(workload, jobs, dropped="in another partition")
    selected.nodes = workload.nodes if len(jobs) == len(workload.jobs) else None
    return selected


def select_period(workload: Workload, since: float, until: float) -> Workload:
    """The jobs submitted in `[since, until)`, with `since` as the new time 0."""
    jobs = [
        replace(job, submit=job.submit - since)
        for job in workload.jobs
        if since <= job.submit < until
    ]
    selected = _with(workload, jobs, dropped="submitted outside the period")
    selected.since += since
    if calendar := workload.calendar:
        selected.calendar = calendar.from_time(since)
    return selected


def cores_to_nodes(workload: Workload, cores_per_node: int) -> Workload:
    """Sizes in whole nodes, which jobs do not share. A log of nodes and cores stays as it is."""
    if any(job.needs and (job.needs.cores or not job.needs.is_whole) for job in workload.jobs):
        return workload
    _need_runtimes(workload, "--cores-per-node")
    sizes = [job.size for job in workload.jobs if not is_task(job)]  # a task's is in nodes
    if not sizes:
        return workload
    jobs = [j if is_task(j) else _on_nodes(j, -(-j.size // cores_per_node)) for j in workload.jobs]
    partial = sum(size % cores_per_node > 0 for size in sizes)
    result = _with(workload, jobs, changed={"size rounded up to whole nodes": partial})
    result.nodes = workload.nodes and -(-workload.nodes // cores_per_node)
    result.notes.append(f"Sizes were turned into nodes of {cores_per_node} cores.")
    return result


def _on_nodes(job: JobSpec, nodes: int) -> JobSpec:
    needs = job.needs and job.needs._replace(memory=job.needs.memory * job.size / nodes)
    return replace(job, size=nodes, needs=needs)


def fill_limits(workload: Workload, *, seconds: float = 0.0, factor: float = 1.0) -> Workload:
    """Give each job with no limit `seconds`, or `factor` times its run time if that is more."""
    if not seconds:
        _need_runtimes(workload, "a --default-limit that is a factor")
    jobs = [
        replace(job, walltime=max(seconds, factor * (job.runtime or 0.0)) or inf)
        if job.walltime == inf
        else job
        for job in workload.jobs
    ]
    filled = [new for old, new in zip(workload.jobs, jobs, strict=True) if new is not old]
    longer = sum(job.walltime > seconds for job in filled) if seconds else 0
    changed = {
        "missing limit filled in": len(filled) - longer,
        "missing limit set to the run time, which is above the default": longer,
    }
    return _with(workload, jobs, changed=changed)


def scale_to_load(
    workload: Workload, load: float, nodes: int, node: Sequence[float] = (0, 0, 0)
) -> Workload:
    """Stretch or shrink the time between submissions until the jobs offer this load.

    That moves day and night, and the recorded waits belong to another queue, so both are dropped.
    `node` is as in `offered_load`.
    """
    _need_runtimes(workload, "--load")
    shared = {job.needs.cores for job in workload.jobs if job.needs and not job.needs.is_whole}
    if len(shared - {0}) > 1 and not node[0]:
        raise InputError(
            f"{workload.name}: its jobs share nodes, so --load needs the size of one; add "
            "--cores-per-node N or --platform FILE, with the cores of its nodes."
        )
    offered = offered_load(workload.jobs, nodes, node)
    if not offered:
        raise InputError(f"{workload.name}: --load needs jobs that fit, submitted at two times.")
    first, stretch = workload.jobs[0].submit, offered / load
    jobs = [
        replace(
            job,
            submit=round((job.submit - first) * stretch, 3),
            recorded_wait=None,
            ties=job.ties
            and job.ties._replace(eligible=job.ties.eligible * stretch, recorded_hold=0.0),
        )
        for job in workload.jobs
    ]
    result = _with(workload, jobs, changed={"submission moved to scale the load": len(jobs)})
    result.calendar = None
    result.dates_lost |= bool(workload.calendar and workload.calendar.is_real)
    result.notes.append(f"The offered load on {nodes:,} nodes went from {offered:.3g} to {load:g}.")
    return result


def scale_demand(workload: Workload, factor: float, seed: int) -> Workload:
    """Multiply the node-seconds asked for, over the same period, by copying or removing users.

    Users are taken in random order, and the last one only in part. A copy is a new user, whose jobs
    are moved by whole weeks round the log (by days in a short log). So think times and cycles stay
    as they were, which feedback needs. A job with no user is taken on its own.
    """
    _need_runtimes(workload, "--demand")
    if len(workload.jobs) * factor > MAX_JOBS:
        raise InputError(f"--demand {factor:g} would give over {MAX_JOBS:,} jobs; lower it.")
    if factor == 1 or not workload.jobs:
        return workload
    rng = Random(stream_seed(seed, "demand"))
    by_user: dict[object, list[JobSpec]] = defaultdict(list)
    for position, job in enumerate(workload.jobs):
        by_user[
            job.user if job.user is not None else (job.ties and job.ties.group) or position
        ].append(job)
    users = list(by_user.values())
    rng.shuffle(users)
    area = work_measure(workload.jobs)
    total = fsum(map(area, workload.jobs))
    part = _users_worth(users, factor % 1 * total, area)
    if factor < 1:
        kept = {id(job) for jobs in part for job in jobs}
        jobs = [job for job in workload.jobs if id(job) in kept]
        result = _with(workload, jobs, dropped="removed to lower the demand")
    else:
        jobs, untied = workload.jobs.copy(), 0
        for copy, chosen in enumerate([*[users] * (floor(factor) - 1), part], 2):
            copies = [job for each in chosen for job in _moved_copy(each, copy, workload, rng)]
            untied += tie_copies([job for each in chosen for job in each], copies, f"-copy{copy}")
            jobs += copies
        jobs.sort(key=attrgetter("submit"))
        added = {"copy added to raise the demand": len(jobs) - len(workload.jobs), UNTIED: untied}
        result = _with(workload, jobs, changed=added)
    reached = fsum(map(area, jobs)) / total if total else factor
    result.notes.append(f"The demand was multiplied by {reached:.3g}, user by user.")
    return result


def _users_worth(
    users: list[list[JobSpec]], wanted: float, area: Callable[[JobSpec], float]
) -> list[list[JobSpec]]:
    """The first users, and the first jobs of the next, whose area is nearest to `wanted`."""
    chosen: list[list[JobSpec]] = []
    for history in users:
        for count, job in enumerate(history):
            if wanted <= area(job) / 2:
                return [*chosen, history[:count]]
            wanted -= area(job)
        chosen.append(history)
    return chosen


def _moved_copy(history: list[JobSpec], copy: int, log: Workload, rng: Random) -> list[JobSpec]:
    first = log.jobs[0].submit
    span = log.jobs[-1].submit - first
    step = WEEK if span >= 4 * WEEK else DAY if span >= 4 * DAY else 1.0
    steps = max(int(span // step), 2)
    shift, loop = step * rng.randrange(1, steps), step * steps
    return [
        replace(
            job,
            id=f"{job.id}-copy{copy}",
            user=job.user and f"{job.user}-copy{copy}",
            recorded_nodes=None,  # it never ran on them, and they would seem larger
            # Jobs in the last, partial step stay there, so that the load stays even.
            submit=first + (age + shift) % loop
            if (age := job.submit - first) < loop
            else job.submit,
        )
        for job in history
    ]


def _need_runtimes(workload: Workload, option: str) -> None:
    if job := next((job for job in workload.jobs if job.runtime is None), None):
        raise InputError(
            f"{workload.name}: {option} needs run times, but that of job {job.id} depends on the "
            "platform; use it on a log or on delay profiles."
        )


def _with(
    workload: Workload,
    jobs: list[JobSpec],
    *,
    dropped: str = "",
    changed: dict[str, int] | None = None,
) -> Workload:
    lost = {dropped: len(workload.jobs) - len(jobs)} if dropped else {}
    return replace(
        workload,
        jobs=with_orphans_held(jobs) if dropped else jobs,
        dropped=workload.dropped + Counter(lost),
        changed=workload.changed + Counter(changed),
        notes=workload.notes.copy(),
    )
