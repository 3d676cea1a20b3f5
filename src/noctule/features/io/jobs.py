"""Which jobs of a run become programs, and what they would do alone."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from math import inf

from noctule.execution.io_jobs import IoJob, Programs
from noctule.execution.programs import Totals, job_program, totals_of
from noctule.features.io import settings as io
from noctule.model.errors import InputError
from noctule.model.hosts import alike
from noctule.model.phases import Transfer
from noctule.model.profiles import Delay, storage_labels
from noctule.model.storage import Storage
from noctule.plugin.assembly import Assembly


def io_jobs(assembly: Assembly, flag: str) -> list[IoJob]:
    """The jobs that do I/O. Those of `--io-pressure` are among them once there is a runner."""
    programs = assembly.find(Programs)
    return list(programs.jobs.values()) if programs else _with_pfs_steps(assembly, flag)


def _with_pfs_steps(assembly: Assembly, flag: str) -> list[IoJob]:
    """The jobs that use a store. Raises InputError for one that cannot become a program."""
    workload, speeds = assembly.workload, slowest(assembly)
    found = []
    for spec in workload.jobs:
        if isinstance(spec.profile, Delay) or not storage_labels(spec.profile):
            continue
        where = f"{workload.name}: job {spec.id}"
        try:
            found.append(IoJob(spec, totals_of(spec.profile, spec.size, speeds)))
        except InputError as error:
            named = f" (profile {spec.profile_name!r})" if spec.profile_name else ""
            raise InputError(
                f"{where}{named} cannot become a program, as {flag} needs: {error}."
            ) from None
    return found


def with_added_writes(assembly: Assembly, jobs: Sequence[IoJob], storage: Storage) -> list[IoJob]:
    """These jobs and those that `--io-pressure` gives writes, in the order of their submission."""
    from numpy.random import default_rng

    from noctule.features.io.recipes import GIVEN_IO, periodic_writes

    settings, log = assembly.settings, assembly.workload
    if jobs:
        raise InputError(
            f"{log.name}: job {jobs[0].spec.id} does I/O already, and --io-pressure is for logs "
            "of plain run times; leave it out."
        )
    runnable = replace(log, jobs=[job for job in log.jobs if job.size <= assembly.platform.size])
    rng, pressure = default_rng(assembly.stream("io")), settings[io.IO_PRESSURE]
    assert pressure
    added = periodic_writes(rng, runnable, pressure, storage.write, settings[io.IO_EVERY])
    assembly.workload = replace(log, changed=log.changed + Counter({GIVEN_IO: len(added)}))
    untold = (IoJob(runnable.jobs[i], Totals(), writes.__call__) for i, writes in added.items())
    return [job._replace(totals=totals_of(job.profile, job.spec.size)) for job in untold]


def slowest(assembly: Assembly) -> list[float]:
    return [min(host.speed for host, _ in alike(assembly.platform.hosts))]


def steady_window(
    assembly: Assembly, jobs: Sequence[IoJob], storage: Storage
) -> tuple[float, float]:
    """From the common submission of the jobs until the first would end, were it alone."""
    specs = [job.spec for job in jobs]
    if not specs or specs[0].submit != specs[-1].submit or not fit_together(assembly, jobs):
        raise InputError(
            "--io-window steady needs jobs with I/O that are all submitted at once and fit on the "
            "machine together; give the window as START,END."
        )
    shortest, speeds = inf, slowest(assembly)
    for job in sorted(jobs, key=lambda job: job.length(storage)):
        spec, length = job.spec, 0.0
        shortest = min(shortest, spec.walltime)
        caps = storage.read.cap(spec.size), storage.write.cap(spec.size)
        for phase in job_program(spec, job.profile, speeds, assembly.seed):
            if isinstance(phase, Transfer):
                length += phase.volume / caps[phase.write]
            else:
                length += phase.seconds
            if length >= shortest:
                break
        shortest = min(shortest, length)
    return specs[0].submit, specs[0].submit + shortest


def fit_together(assembly: Assembly, jobs: Sequence[IoJob]) -> bool:
    return sum(job.spec.size for job in jobs) <= assembly.platform.size
