"""The log's jobs as Slurm takes them: with its defaults, and with those from before time 0."""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from math import inf

from noctule.features.slurm.config import conf_of, default_memory, partition_values
from noctule.features.slurm.request import ELIGIBLE, STARTED, SUBMITTED
from noctule.features.slurm.values import read, seconds
from noctule.formats.slurm_conf import SlurmConf
from noctule.formats.tres import MEMORY_PER
from noctule.generators.transforms import in_time_zone, select_period
from noctule.model.profiles import Busy
from noctule.model.units import MINUTE, format_duration
from noctule.model.workload import NO_TIES, JobSpec, Workload
from noctule.plugin.selection import SINCE, TIME_ZONE, UNTIL, time_of
from noctule.plugin.settings import Settings

_LONG_WAIT = 10 * MINUTE
_COUNTDOWN_FROM = 2**31
"""`priority/basic` counts down from near twice this."""
_DEPENDENCY_LAG = 5.0


def as_submitted(workload: Workload, settings: Settings) -> Workload:
    workload = _with_defaults(workload, conf_of(settings), conf_of(settings, changed=False))
    if settings[SINCE] is not None:  # which the selection then makes time 0
        zoned = in_time_zone(workload, zone) if (zone := settings[TIME_ZONE]) else workload
        return _carried_to(workload, time_of(SINCE, zoned, settings, 0.0))
    if not (begin := _beginning(workload.jobs)):
        return workload
    workload = _carried_to(workload, begin)
    workload.notes.append(
        f"The log lacks the jobs that ended in its first {format_duration(begin)}, as an export "
        "does, so the replay begins then. Give the export's own first date as --since."
    )
    return workload if settings.given(UNTIL) else select_period(workload, begin, inf)


def released_holds(jobs: Sequence[JobSpec]) -> frozenset[str]:
    """The jobs that were held and released, which `priority/basic` sends to the back.

    One that was submitted on hold has the Priority 0. A later hold shows otherwise: each job's
    Priority is one below the last one's, and a release takes a number too, which the log skips.
    """
    numbered = [(job, (job.extra or {}).get("Priority")) for job in jobs]
    counted = [(job.submit, n) for job, n in numbered if isinstance(n, int) and n > _COUNTDOWN_FROM]
    ends: dict[str | None, list[float]] = defaultdict(list)
    for job in sorted(jobs, key=lambda job: job.recorded_start + (job.runtime or 0)):
        ends[job.user].append(job.recorded_start + (job.runtime or 0))
    released = set()
    for job, number in numbered:
        if not (job.ties and job.ties.eligible):
            continue
        time, own = job.submit + job.ties.eligible, ends[job.user]
        at = bisect_left(counted, (time,))
        is_skipped = 0 < at < len(counted) and counted[at - 1][1] - counted[at][1] > 1
        follows_a_job = bisect_left(own, time - _DEPENDENCY_LAG) < bisect_right(own, time)
        if number == 0 or (is_skipped and not follows_a_job and "_" not in job.id):
            released.add(job.id)
    return frozenset(released)


def _with_defaults(workload: Workload, conf: SlurmConf, recorded: SlurmConf) -> Workload:
    """A job that had just the recorded default memory is taken to have asked for none."""
    changed: Counter[str] = Counter()
    memory_in, recorded_in = (cache(partial(default_memory, c)) for c in (conf, recorded))

    @cache
    def limit_in(partition: str | None) -> float:
        values, at = partition_values(conf, partition), f"{conf.path}, partition {partition}"
        longest = read(values, "MaxTime", seconds, inf, at)
        return min(read(values, "DefaultTime", seconds, inf, at), longest)

    def taken(job: JobSpec) -> JobSpec:
        if job.walltime == inf and (job.runtime or 0) <= limit_in(job.partition) < inf:
            changed["no limit: given the partition's default"] += 1
            job = replace(job, walltime=limit_in(job.partition))
        if not (needs := job.needs) or not needs.cores or MEMORY_PER in (job.extra or ()):
            return job
        new, old = (
            per_cpu * needs.cores + per_node
            for per_cpu, per_node in (memory_in(job.partition), recorded_in(job.partition))
        )
        if new and new != needs.memory and (not needs.memory or abs(needs.memory - old) < 1):
            changed["no memory asked for: given the default"] += 1
            return replace(job, needs=needs._replace(memory=new))
        if not (needs.memory or needs.exclusive) and _takes_all_memory(conf):
            changed["no memory asked for, and no default: given all of its nodes'"] += 1
            return replace(job, needs=needs._replace(exclusive=True))
        return job

    jobs = list(map(taken, workload.jobs))
    return replace(workload, jobs=jobs, changed=workload.changed + changed, notes=[*workload.notes])


def _takes_all_memory(conf: SlurmConf) -> bool:
    return "memory" in conf.options.get("selecttypeparameters", "").lower()


def _beginning(jobs: list[JobSpec]) -> float:
    """The first recorded end, if a job before it waited for one that the log lacks; else 0."""
    if not jobs or any(job.recorded_wait is None or job.runtime is None for job in jobs):
        return 0.0
    first_end = min(job.recorded_start + (job.runtime or 0) for job in jobs)
    waited = (j for j in jobs if (j.recorded_wait or 0) > _LONG_WAIT)
    return first_end - 1 if any(job.recorded_start < first_end - 1 for job in waited) else 0.0


def _carried_to(workload: Workload, begin: float) -> Workload:
    """The jobs that were running or waiting then are submitted then, the running ones first."""
    ended, running, waiting, later = [], [], [], []
    for job in workload.jobs:
        start, ties = job.recorded_start, job.ties or NO_TIES
        if job.submit >= begin:
            later.append(job)
            continue
        if job.recorded_wait is None or job.runtime is None or start + job.runtime <= begin:
            ended.append(job)
            continue
        eligible = start - job.recorded_wait
        extra = {**(job.extra or {}), SUBMITTED: begin - job.submit}
        if (ran := begin - start) > 0:
            limit, profile = max(job.walltime - ran, 1.0), Busy(job.runtime - ran)
            job = replace(job, walltime=limit, profile=profile, ties=None, recorded_wait=0.0)
            running.append(replace(job, submit=begin, extra=extra | {STARTED: ran}))
        else:
            ties = ties._replace(eligible=max(eligible - begin, 0.0), recorded_hold=0.0)
            job = replace(job, ties=None if ties == NO_TIES else ties, submit=begin)
            extra[ELIGIBLE] = max(begin - eligible, 0.0)
            waiting.append(replace(job, extra=extra, recorded_wait=start - max(begin, eligible)))
    changed = {
        "running at time 0: what is left of it starts then": len(running),
        "waiting at time 0: its wait counts from then": len(waiting),
    }
    jobs = ended + running + waiting + later
    return replace(workload, jobs=jobs, changed=workload.changed + Counter(changed))
