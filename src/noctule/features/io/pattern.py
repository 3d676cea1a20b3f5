"""`--io persched`: the pattern for a run's jobs, or the checks on one that a user gives."""

from collections.abc import Sequence
from itertools import islice

from noctule.execution.io_jobs import IoJob
from noctule.execution.programs import job_program
from noctule.features.io import settings as io
from noctule.features.io.jobs import fit_together, slowest
from noctule.model.errors import InputError
from noctule.model.phases import Transfer
from noctule.model.storage import Storage
from noctule.plugin.assembly import Assembly
from noctule.theory.io.pattern import Application, Pattern, persched
from noctule.theory.io.strategies import TIE


def pattern_of(assembly: Assembly, jobs: Sequence[IoJob], storage: Storage) -> Pattern:
    name, given = assembly.workload.name, assembly.settings[io.IO]
    jobs = [job for job in jobs if job.totals.transfers]
    if not fit_together(assembly, jobs):
        raise InputError(
            f"{name}: --io persched plans for jobs that all run together, and these need more "
            f"than the {assembly.platform.size} nodes; choose an online strategy."
        )
    if reader := next((job for job in jobs if job.totals.read), None):
        raise InputError(
            f"{name}: --io persched plans for jobs that repeat work and a write, and job "
            f"{reader.spec.id} reads; choose an online strategy."
        )
    if len(ids := {job.spec.id for job in jobs}) < len(jobs):
        raise InputError(f"{name}: --io persched tells jobs apart by id; give each its own.")
    try:
        if isinstance(given, Pattern):
            if missing := ids - {app.name for app in given.applications}:
                raise ValueError(f"the pattern has no application named {min(missing)!r}")
            if given.bandwidth > storage.write.total * (1 + TIE):
                raise ValueError(f"the pattern needs a bandwidth of {given.bandwidth:g}")
            given.check()
            return given
        pattern = persched([_mean_iteration(job, storage) for job in jobs], storage.write.total)
    except ValueError as error:
        raise InputError(f"{name}: --io persched: {error}.") from None
    if uneven := [job.spec.id for job in jobs if not _is_periodic(assembly, job)]:
        assembly.warnings.append(
            f"The iterations of {len(uneven)} of the jobs differ, as in job {uneven[0]}. The "
            "pattern is made for their means, so they miss slots and fall behind it."
        )
    return pattern


def _mean_iteration(job: IoJob, storage: Storage) -> Application:
    work, _, written, count = job.totals
    size = job.spec.size
    return Application(work / count, written / count, storage.write.cap(size), size, job.spec.id)


def _is_periodic(assembly: Assembly, job: IoJob) -> bool:
    """Whether the first iterations are alike, leaving out the work before the first write."""
    iterations, work = [], 0.0
    for phase in islice(job_program(job.spec, job.profile, slowest(assembly), assembly.seed), 1000):
        if isinstance(phase, Transfer):
            iterations.append((work, phase.volume))
            work = 0.0
        else:
            work += phase.seconds
    return len(set(iterations[1:])) <= 1
