"""The workload of a run, from any kind of file."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from operator import attrgetter
from pathlib import Path

from noctule.model.errors import InputError
from noctule.model.workload import Workload
from noctule.simulation.settings import Settings


def load_workload(source: object, settings: Settings, seed: int, inputs: list[Path]) -> Workload:
    """`source` is a file, a `Workload` or a list of them. Files read beyond it go to `inputs`."""
    if isinstance(source, Workload):
        return source
    if isinstance(source, list | tuple) and source:
        return merge([load_workload(part, settings, seed, inputs) for part in source])
    if not isinstance(source, str | Path):
        raise InputError("a run needs a workload: a log, a Batsim workload or a recipe.")
    if str(source).lower().removesuffix(".gz").endswith(".json"):
        from noctule.formats.batsim_workload import read_batsim_workload

        return read_batsim_workload(source)
    from noctule.formats.swf import read_swf

    return read_swf(source)


def merge(parts: Sequence[Workload]) -> Workload:
    """Several workloads on one machine, named w0, w1 and so on, as in Batsim."""
    if len(parts) == 1:
        return parts[0]
    jobs = [replace(job, workload=f"w{i}") for i, part in enumerate(parts) for job in part.jobs]
    return Workload(
        sorted(jobs, key=attrgetter("submit")),
        nodes=max((part.nodes for part in parts if part.nodes), default=None),
        name="+".join(part.name for part in parts),
        dropped=sum((part.dropped for part in parts), Counter()),
        changed=sum((part.changed for part in parts), Counter()),
        notes=[note for part in parts for note in part.notes],
        start_epoch=parts[0].start_epoch,
    )
