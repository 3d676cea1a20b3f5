"""CheckMore (Benoit, Perotin, Robert and Sun 2022) as the checkpoint rule of a run.

The slowest of many parallel tasks sets the makespan, so each checkpoints more often than it would
alone. How many run beside it is taken from its workflow's list schedule on the empty machine.
"""

from collections.abc import Callable, Sequence
from math import ceil, log

from noctule.execution.programs import totals_of
from noctule.model.hosts import alike
from noctule.model.platform import Platform
from noctule.model.tasks import parents_among, workflows_in
from noctule.model.workload import JobSpec
from noctule.theory.resilience.workflows import Workflow, list_schedule


def task_periods(
    jobs: Sequence[JobSpec], platform: Platform, young_daly: Callable[[JobSpec], float]
) -> dict[tuple[str, str], float]:
    """Each task is cut into ceil(max(1, ln D) T / W) equal pieces, where D tasks overlap it."""
    hosts = list(alike(platform.hosts))
    cores = sum(max(host.cores, 1) * count for host, count in hosts)
    speed = max(host.speed if host.speeds else 1.0 for host, _ in hosts)

    def cores_of(job: JobSpec) -> int:
        each = cores // platform.size if not job.needs or job.needs.is_whole else job.needs.cores
        return min(max(ceil(job.size * each), 1), cores)

    periods = {}
    for places in workflows_in(jobs).values():
        tasks = [jobs[at] for at in places if jobs[at].size]
        if not tasks:
            continue
        lengths = [totals_of(job.profile, job.size, [speed]).work for job in tasks]
        graph = Workflow(lengths, parents_among(tasks), list(map(cores_of, tasks)))
        beside = list_schedule(graph, cores).concurrency().tolist()
        for job, length, count in zip(tasks, lengths, beside, strict=True):
            # Tasks on one node fail together, so no more than the nodes count.
            period = young_daly(job) / max(1.0, log(min(count, platform.size)))
            if length > period > 0:
                periods[job.workload, job.id] = length / ceil(length / period)
    return periods
