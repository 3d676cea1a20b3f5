"""The run's one runner of programs, which features share."""

from collections.abc import Iterable
from numbers import Real
from typing import Any

from noctule.execution.runner import Runner
from noctule.model.errors import InputError
from noctule.model.workload import JobSpec
from noctule.plugin.assembly import Assembly, Stage
from noctule.plugin.settings import Setting

_FIELDS = {
    "phase_noise": (0.0, 1.0, "a number from 0 to 1"),
    "io_period": (1e-9, 1e18, "seconds above 0"),
    "io_history": (0.0, 1e18, "seconds from 0 up"),
}


def runner_of(assembly: Assembly, setting: Setting[Any], *, transfers: bool) -> Runner:
    """The runner, for a feature whose `setting` gives programs to jobs or tasks.

    If these make `transfers` of their own, `runner.pfs` is set, and shared by `--io` or else by
    fair-share. Jobs with PFS steps always become programs, so that one model sees all the I/O.
    """
    assembly.needs_dynamic_jobs(setting)
    if (runner := assembly.find(Runner)) is None:
        runner = assembly.add(Stage.RUNNER, Runner())
        _check_fields(assembly.workload.name, assembly.workload.jobs)
    if assembly.file_system:
        assembly.file_system(assembly, runner, setting, transfers)
    elif transfers:
        raise InputError(f"{setting.flag} writes to a file system, and no feature provides one.")
    return runner


def _check_fields(name: str, specs: Iterable[JobSpec]) -> None:
    for spec in specs:
        for field, (least, most, wanted) in _FIELDS.items() if spec.extra else ():
            value = (spec.extra or {}).get(field, least)
            if isinstance(value, bool) or not (
                isinstance(value, Real) and least <= float(value) <= most
            ):
                raise InputError(f"{name}: job {spec.id} has {field} = {value!r}; give {wanted}.")
