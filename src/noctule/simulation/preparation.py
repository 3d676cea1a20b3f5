"""Before and after a run: read the inputs and assemble it, then sum it up."""

from collections import Counter
from collections.abc import Callable
from math import inf
from operator import le
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from noctule.batsim.foreign import ForeignScheduler
from noctule.core.agent import Agent
from noctule.core.cluster import Cluster
from noctule.core.dispatcher import Dispatcher
from noctule.formats.user_code import make_instance
from noctule.metrics.summary import summarize
from noctule.model.errors import InputError
from noctule.model.job import Job
from noctule.model.needs import WHOLE, Layout
from noctule.model.platform import Platform
from noctule.model.portions import Portions
from noctule.model.record import REJECTED_FOR, Record
from noctule.model.route_checks import check_routes, slow_master
from noctule.model.workload import Workload, refuse_far_future
from noctule.plugin import basics
from noctule.plugin.assembly import Assembly, Stage
from noctule.plugin.feature import install_features
from noctule.plugin.settings import Settings, files_in
from noctule.plugin.traits import refuse, traits_of
from noctule.simulation.bad_jobs import naming_lines
from noctule.simulation.catalogue import features, features_by_stage
from noctule.simulation.doubts import doubts
from noctule.simulation.effects import refuse_idle
from noctule.simulation.machine import Machine, labels_of, load_machine, map_stores
from noctule.simulation.matching import matched
from noctule.simulation.request import Request
from noctule.simulation.run import Run, Summary
from noctule.simulation.speed import at_speed
from noctule.simulation.workloads import load_workload

if TYPE_CHECKING:
    from noctule.batsim.launch import Batsim

Progress = Callable[[int, int], object]


class Excerpt(Struct, frozen=True):
    """Some of the jobs that `read_inputs` gave, to run as they are on the machine of them all."""

    workload: Workload
    machine: Machine


def read_inputs(request: Request, inputs: list[Path]) -> tuple[Workload, Machine]:
    """The jobs, selected and scaled, and their machine. Further files read go to `inputs`."""
    settings = request.settings
    workload = log = load_workload(
        settings[basics.WORKLOAD], settings, settings[basics.SEED], inputs
    )
    for feature in features_by_stage():
        if feature.transform and feature.is_given(settings):
            workload = feature.transform(workload, settings)
    _check_order(workload)
    if settings[basics.BACKEND] == "embedded":
        refuse_far_future(workload.jobs[-1:], workload.name)
    # Some pybatsim schedulers take a store for one more node, so they get none that is unused.
    default_stores = () if isinstance(request.policy, ForeignScheduler) else ("pfs",)
    with naming_lines(files_in(settings[basics.WORKLOAD]), workload.name):
        machine = load_machine(settings, workload, log, default_stores, inputs)
        for fit in filter(None, (feature.fit for feature in features())):
            workload = fit(workload, machine.platform, settings)
        workload = matched(workload, machine.platform)
    return workload, machine


def prepare(request: Request) -> tuple[Assembly, Machine, dict[str, int]]:
    """Read and check every input. Gives the assembly, its machine and its storage mapping."""
    settings = request.settings
    backend = settings[basics.BACKEND]
    if backend != "batsim":
        why = "has no effect without --backend batsim; add that"
        settings.refuse_idle(basics.BATSIM, why, basics.TIMEOUT)
    for feature in features():
        if feature.machine and feature.is_given(settings) and (own := feature.machine(settings)):
            settings.replace(basics.PLATFORM, own)
    inputs: list[Path] = []
    if isinstance(excerpt := settings[basics.WORKLOAD], Excerpt):
        workload, machine = excerpt.workload, excerpt.machine
    else:
        workload, machine = read_inputs(request, inputs)
    as_read = machine.platform
    if backend == "batsim" and not machine.is_renamed:
        from noctule.batsim.launch import as_numbered_by

        program = settings[basics.BATSIM] or "batsim"
        machine = Machine(as_numbered_by(program, as_read), machine.xml)
    assembly = assemble(request, workload, machine.platform, backend, inputs)
    if machine.platform is not as_read:
        assembly.warnings.append(
            "Node ids are Batsim 5's, in the results and in your settings. It puts n2 before n10, "
            "where Batsim 4 and the embedded backend put it after."
        )
    if isinstance(request.policy, ForeignScheduler):  # which maps the stores itself
        return assembly, machine, {}
    platform = machine.platform
    jobs = assembly.computing()
    storage = map_stores(settings, platform, labels_of(jobs))
    assembly.warnings += check_routes(platform, jobs, storage, embedded=backend == "embedded")
    if backend == "embedded" and settings[basics.PLATFORM] is not None:
        assembly.warnings += slow_master(platform, len(workload.jobs))
    return assembly, machine, storage


def assemble(
    request: Request, recorded: Workload, platform: Platform, backend: str, inputs: list[Path]
) -> Assembly:
    settings = request.settings
    _measure(Record(platform.size), settings)  # a wrong window should not cost a whole run
    workload = at_speed(recorded, settings[basics.SPEED])
    assembly = Assembly(
        settings, workload, recorded, platform, request.policy, settings[basics.SEED], backend
    )
    assembly.submissions = assembly.unprogrammed = workload.jobs
    assembly.inputs, assembly.layout = inputs, _layout_for(workload, platform)
    assembly.warnings += platform.warnings
    assembly.portions = _portions_for(assembly)
    if isinstance(request.policy, ForeignScheduler):
        what = f"The pybatsim scheduler {type(request.policy).__name__}"
        refuse(assembly, what, traits_of(assembly), "give --policy one of Noctule's")
    if assembly.layout:
        assembly.batsim_flags["--enable-compute-sharing"] = "Sharing nodes"
    install_features(assembly, features())
    for source in settings[basics.AGENTS] or ():
        assembly.add(Stage.OBSERVERS, make_instance(source, Agent))
    refuse_idle(assembly)
    if settings[basics.VALIDATE]:
        from noctule.core.invariants import Validator

        assembly.add(Stage.OBSERVERS, Validator())
    return assembly


def _layout_for(workload: Workload, platform: Platform) -> Layout | None:
    """None if every job takes whole nodes, and any of them."""
    asked = {(j.needs, j.partition) for j in workload.jobs if j.needs or j.partition is not None}
    if not asked:
        return None
    layout = Layout(platform)
    return None if layout.counts_are_enough((n or WHOLE, p) for n, p in asked) else layout


def _portions_for(assembly: Assembly) -> Portions | None:
    """Jobs that each fill their nodes with cores may still leave GPUs idle."""
    jobs, layout = assembly.workload.jobs, assembly.layout
    if not layout and any(job.needs and job.needs.gpus for job in assembly.workload.detailed):
        layout = Layout(assembly.platform)
    return Portions(layout, jobs) if layout else None


def make_dispatcher(assembly: Assembly, progress: Progress | None) -> Dispatcher:
    total = len(assembly.workload.jobs)
    cluster = Cluster(
        assembly.platform, assembly.policy, assembly.agents, assembly.seed, assembly.layout
    )
    cluster.forecaster, cluster.record.portions = _forecast, assembly.portions
    cluster.carrying.carrier = _carry
    if assembly.layout and (portions := assembly.portions) and portions.main is not None:
        cluster.width, cluster.full_width = portions.cores_of, portions.cores
    if (calendar := assembly.workload.calendar) and calendar.is_real:
        cluster.calendar = calendar
    return Dispatcher(cluster, (lambda done: progress(done, total)) if progress else None)


def _carry(cluster: Cluster, job: Job) -> None:
    from noctule.execution.ledger import carry  # a plain run needs no ledger

    cluster.carrying.carrier = carry
    carry(cluster, job)


def _forecast(cluster: Cluster, policy: object) -> dict[Job, float]:
    from noctule.policies.forecast import forecast  # a plain run needs no pickle

    return forecast(cluster, policy)


def conclude(assembly: Assembly, record: Record, manifest: dict[str, Any]) -> Run:
    workload, jobs = assembly.workload, record.jobs
    if len(jobs) < len(workload.jobs):
        raise AssertionError(f"only {len(jobs)} of {len(workload.jobs)} jobs were submitted")
    for finish in assembly.after_run:
        finish(record)
    if record.portions is not None:
        from noctule.formats.shares import note_shares  # a plain run needs no reader of tables

        note_shares(record, assembly.platform)
    measured = _measure(record, assembly.settings)
    summary = Summary(nodes=record.nodes, jobs=measured["jobs"], rejected=measured["rejected"])
    summary["dropped"], summary["changed"] = dict(workload.dropped), dict(workload.changed)
    summary["jobs_without_limit"] = len([job for job in jobs if job._spec.walltime == inf])
    summary |= measured | record.figures
    warnings = [*workload.notes, *assembly.warnings, *record.warnings]
    if short := Counter(record.columns.get(REJECTED_FOR, {}).values()):
        summary[REJECTED_FOR] = dict(short)
    warnings += doubts(record, summary, assembly.settings[basics.WINDOW])
    run = Run(record, summary, manifest)
    if functions := assembly.settings[basics.OWN_METRICS]:
        run._add_own_metrics(functions)
    summary["warnings"] = warnings
    return run


def batsim_for(assembly: Assembly, machine: Machine) -> "Batsim":
    """How to start Batsim for this run."""
    from noctule.batsim.launch import Batsim

    settings = assembly.settings
    if machine.xml is None:
        raise InputError("--backend batsim needs the platform as a file, not as an object.")
    flags = list(assembly.batsim_flags)
    if master := settings[basics.MASTER]:
        flags += ["-m", master]
    for host, role in (settings[basics.ROLES] or {}).items():
        flags += ["-r", f"{host}:{role}"]
    return Batsim(settings[basics.BATSIM] or "batsim", machine.xml, flags, settings[basics.TIMEOUT])


def _measure(record: Record, settings: Settings) -> dict[str, Any]:
    return summarize(
        record, window=settings[basics.WINDOW], trim=settings[basics.TRIM], tau=settings[basics.TAU]
    )


def _check_order(workload: Workload) -> None:
    """Readers sort their jobs, but a workload built in Python may not be sorted."""
    submits = [0.0, *[job.submit for job in workload.jobs], inf]
    if not all(map(le, submits, submits[1:])) or submits[-2] == inf:
        raise InputError(f"{workload.name}: list the jobs by submission time, from 0 up.")
