"""An ordinary run's record, from a pybatsim scheduler that takes every decision itself."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from noctule.batsim.foreign import ForeignScheduler
from noctule.batsim.launch import Batsim
from noctule.batsim.protocol.batsim4_server import Options
from noctule.batsim.pybatsim import Experiment, run_embedded, run_on_batsim
from noctule.batsim.settings import (
    BATSIM_SWITCHES,
    FEATURE,
    OPTIONS,
    OPTIONS_FILE,
    parse_options,
)
from noctule.formats.batsim_outputs import JobRow
from noctule.formats.batsim_profiles import UNTOLD, batsim_name
from noctule.formats.batsim_workload import write_batsim_workload
from noctule.formats.files import read_text
from noctule.model.errors import InputError
from noctule.model.job import Attempt, new_job, write
from noctule.model.nodeset import NodeSet
from noctule.model.power import energy_gap, has_watts
from noctule.model.profiles import Busy
from noctule.model.record import Record
from noctule.model.workload import JobSpec, Workload
from noctule.plugin import basics
from noctule.plugin.assembly import Assembly
from noctule.plugin.settings import Settings
from noctule.simulation.catalogue import features


def run_foreign(
    assembly: Assembly,
    batsim: Batsim | None,
    progress: Callable[[int, int], object] | None,
) -> Record:
    """On the embedded engine if `batsim` is None."""
    settings, platform, policy = assembly.settings, assembly.platform, assembly.policy
    assert isinstance(policy, ForeignScheduler)
    _refuse_agents(assembly)
    gap = energy_gap(platform, on_batsim=batsim is not None)
    if not gap and (bare := [store.name for store in platform.stores if not has_watts(store)]):
        gap = f"store {bare[0]!r} has no wattages."
    options = Options(
        energy=not gap,
        **{setting.name: settings[setting] for setting in BATSIM_SWITCHES},  # type: ignore[arg-type]
    )
    parts: dict[str, list[JobSpec]] = {}
    for spec in assembly.workload.jobs:
        parts.setdefault(spec.workload, []).append(spec)
    total = len(assembly.workload.jobs)

    with TemporaryDirectory(prefix="noctule-") as folder:
        paths = _users_files(settings)
        if paths is None:
            parts = {f"w{index}": parts[name] for index, name in enumerate(sorted(parts))}
            paths = [Path(folder, f"{name}.json") for name in parts]
            for path, jobs in zip(paths, parts.values(), strict=True):
                write_batsim_workload(Workload(jobs, platform.size), path)
        experiment = Experiment(
            partial(policy.make, _scheduler_options(settings)),
            *(paths, settings.named("events") or (), options),
            progress and (lambda done: progress(min(done, total), total)),
        )
        outputs, files = (
            run_on_batsim(experiment, batsim) if batsim else run_embedded(experiment, platform)
        )

    specs = {
        (name, known_as): spec
        for name, jobs in parts.items()
        for spec in jobs
        for known_as in (batsim_name(spec.id), spec.id)
    }
    misreads_logs = batsim and any(isinstance(spec.profile, Busy) for spec in specs.values())
    energy = options.energy and not misreads_logs
    record = _record(outputs.jobs, specs, platform.size, energy=energy)
    record.files |= files
    if energy:
        record.figures["energy_joules"] = outputs.consumed_joules
    elif options.energy:
        record.warnings.append(
            "Batsim charges a log's jobs as idle time, so no energy is given; the embedded backend "
            "charges them at full power."
        )
    elif has_watts(platform.hosts[0]):
        record.warnings.append(f"No energy is accounted: {platform.name}: {gap}")
    record.shares_evenly = options.enable_compute_sharing
    return record


def _refuse_agents(assembly: Assembly) -> None:
    """Agents act on Noctule's cluster, and this scheduler has none."""
    ours = {"events", *(setting.name for setting in FEATURE.settings)}
    acting = [s for feature in features() if feature.install for s in feature.settings]
    acting += [basics.PREDICTOR, basics.PLACEMENT, basics.STORAGE, basics.AGENTS]
    given = [s.flag for s in acting if assembly.settings.given(s) and s.name not in ours]
    if given:
        raise InputError(
            f"{given[0]} needs a Noctule policy, and {type(assembly.policy).__name__} is a "
            "pybatsim scheduler; leave it out."
        )
    if assembly.workload.since and assembly.settings.named("events"):
        raise InputError(
            "--events does not work with --since for a pybatsim scheduler, whose simulator reads "
            "the events as they are; cut the log first, with `noctule workload convert`."
        )


def _scheduler_options(settings: Settings) -> dict[str, Any]:
    if (path := settings[OPTIONS_FILE]) is None:
        options = settings[OPTIONS]
        return dict(options or {})
    if settings.given(OPTIONS):
        raise InputError("--options and --options-file both give the options; keep one.")
    text = read_text(path)
    try:
        return parse_options(text)
    except ValueError as error:
        raise InputError(f"{path}: {error}.") from None


def _users_files(settings: Settings) -> list[Path] | None:
    """Batsim workloads that no setting changes: the scheduler may read any field of theirs."""
    source = settings[basics.WORKLOAD]
    sources = source if isinstance(source, list | tuple) else [source]
    changing = [s for feature in features() if feature.transform for s in feature.settings]
    if any(map(settings.given, [basics.SPEED, *changing])):
        return None
    if all(isinstance(s, str | Path) and str(s).lower().endswith(".json") for s in sources):
        return [Path(s).resolve() for s in sources]
    return None


def _record(
    rows: Sequence[JobRow], specs: Mapping[tuple[str, str], JobSpec], size: int, *, energy: bool
) -> Record:
    """A job that the scheduler registered is a job of its own, as in Batsim's files."""
    record, compute = Record(size), NodeSet(range(size))
    registered = resized = 0
    for rank, row in enumerate(sorted(rows, key=lambda row: row.submit)):
        spec = specs.get((row.workload, row.id))
        if spec is None:
            spec = JobSpec(row.id, row.submit, row.size, row.walltime, UNTOLD)
            spec.workload, spec.profile_name = row.workload, row.profile
            registered += 1
        job = new_job(spec, spec.submit, rank)
        write(job, "state", row.state)
        record.jobs.append(job)
        if row.nodes is None:
            continue
        start = max(row.start, job.submit)  # Batsim's files are rounded
        attempt = Attempt(job, row.nodes & compute, start, spec.walltime, row.end)
        write(attempt, "end", max(row.end, start))
        write(attempt, "state", row.state)
        attempt.energy = row.energy if energy else None
        resized += job.size != len(attempt.nodes)
        write(job, "size", len(attempt.nodes))
        write(job, "attempts", (attempt,))
    if registered:
        record.warnings.append(
            f"The scheduler registered {registered} of the jobs itself. Each counts as a job of "
            "its own, even if it repeats another."
        )
    if resized:
        record.warnings.append(
            f"{resized} of the jobs held another number of compute nodes than they asked for. "
            "The results give the number that they held. Some pybatsim schedulers take a store of "
            "the platform for one more node."
        )
    return record
