"""Which jobs of a run become programs, and what they would do alone."""

from collections.abc import Iterator, Sequence
from math import inf
from typing import NamedTuple

from noctule.agents.io import job_program
from noctule.model.errors import InputError
from noctule.model.hosts import alike
from noctule.model.phases import Transfer
from noctule.model.profiles import Delay, storage_labels
from noctule.model.storage import Storage
from noctule.model.workload import JobSpec
from noctule.programs.profiles import Totals, totals_of
from noctule.simulation.assembly import Assembly

_FIELDS = {
    "phase_noise": (0.0, 1.0, "a number from 0 to 1"),
    "io_period": (1e-9, 1e18, "seconds above 0"),
    "io_history": (0.0, 1e18, "seconds from 0 up"),
}


class IoJob(NamedTuple):
    """A job with PFS steps. Its `totals` are those of the slowest nodes, without noise."""

    spec: JobSpec
    totals: Totals

    def length(self, storage: Storage) -> float:
        """Seconds alone, were there no limit."""
        work, read, written, _ = self.totals
        return work + storage.seconds_alone(self.spec.size, read, written)


def io_jobs(assembly: Assembly, flag: str) -> list[IoJob]:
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
        for field, (least, most, wanted) in _FIELDS.items() if spec.extra else ():
            value = (spec.extra or {}).get(field, least)
            if type(value) is bool or not (
                isinstance(value, int | float) and least <= value <= most
            ):
                raise InputError(f"{where} has {field} = {value!r}; give {wanted}.")
    return found


def communicating(specs: Sequence[JobSpec]) -> Iterator[JobSpec]:
    """Those of these jobs that send messages between their nodes."""
    for spec in specs:
        try:
            if not isinstance(spec.profile, Delay):
                totals_of(spec.profile, spec.size)
        except InputError:
            yield spec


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
        for phase in job_program(spec, spec.profile, speeds, assembly.seed):
            if isinstance(phase, Transfer):
                length += phase.volume / storage.cap(spec.size, phase.write)
            else:
                length += phase.seconds
            if length >= shortest:
                break
        shortest = min(shortest, length)
    return specs[0].submit, specs[0].submit + shortest


def fit_together(assembly: Assembly, jobs: Sequence[IoJob]) -> bool:
    return sum(job.spec.size for job in jobs) <= assembly.platform.size
