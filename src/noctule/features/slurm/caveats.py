"""What a user should know before trusting the twin: what is missing, left out or contradicted."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from noctule.features.slurm.config import passed_over
from noctule.features.slurm.folder import part_of
from noctule.features.slurm.request import partition_names
from noctule.features.slurm.settings import ASSOC, EVENTS, QOS, RESERVATIONS
from noctule.features.slurm.site import Site
from noctule.formats.allocations import NEVER_STARTED, STILL_RUNNING
from noctule.formats.job_tables import now_used
from noctule.formats.machine_files import read_machine
from noctule.formats.node_lists import expand
from noctule.formats.slurm_conf import SlurmConf
from noctule.model.errors import as_input_error, first_few
from noctule.model.masks import members
from noctule.model.needs import RESOURCES, Needs
from noctule.model.platform import Platform
from noctule.model.unsimulated import with_fresh_notes
from noctule.model.workload import JobSpec, Workload
from noctule.plugin.assembly import Assembly

_MOST_NAMED = 40
_COLUMNS = ("QOS", "Reservation")
_READ = ("qos", "priority", "flags")
"""The columns that the export asks for, and that no reader of logs takes."""
_CLEAN_UP = 2.0
"""Seconds by which the log may show two jobs overlap that followed one another."""


def missing_parts(
    assembly: Assembly, site: Site, conf: SlurmConf, unmodelled: list[str]
) -> Iterator[str]:
    settings, weights, workload = assembly.settings, site.weights, assembly.workload
    if not conf.files:
        yield (
            "There is no slurm.conf, so the scheduler has Slurm's defaults: jobs go in the order "
            "of submission, with no tiers, limits or node weights."
        )
    for include in conf.missing or ():
        yield f"Passed over, since the file is not there: Include {include}. Its keys are missing."
    lacks = [
        (ASSOC, "assoc.txt", "no account or user has a limit", site.enforces_limits),
        (
            ASSOC,
            "assoc.txt",
            "all accounts and users have equal shares",
            weights and weights.fairshare,
        ),
        (QOS, "qos.txt", "no QOS has a limit", site.enforces_limits),
        (QOS, "qos.txt", "no QOS has a priority", weights and weights.qos),
        (EVENTS, "events.txt", "no node is ever down", site.node_ids),
        (RESERVATIONS, "reservations.txt", "no node is ever reserved", site.node_ids),
    ]
    lacks = [lack for lack in lacks if lack[3] and not settings[lack[0]]]
    if files := dict.fromkeys(name for _, name, _, _ in lacks):
        yield f"Without {', '.join(files)}: {'; '.join(cost for _, _, cost, _ in lacks)}."
    names = {str(job.extra.get("Reservation", "")).lower() for job in workload.jobs if job.extra}
    if unknown := sorted(names - {""} - {each.name for each in site.reservations}):
        yield f"Jobs of unknown reservations ({first_few(unknown)}) run like any other."
    if weights and weights.fairshare:
        yield "Fair share begins with no usage, since that from before the log is unknown."
    if left_out := sum(workload.dropped[why] for why in (NEVER_STARTED, STILL_RUNNING)):
        yield (
            f"{left_out:,} of the log's jobs never started or had not ended. The replay leaves "
            "them out, though they took nodes or places in the queue."
        )
    in_conf, strange = passed_over(conf)
    for what, keys in ("Set, but not modelled", in_conf + unmodelled), ("Unknown keys", strange):
        if keys:
            more = f" and {len(keys) - _MOST_NAMED:,} more" * (len(keys) > _MOST_NAMED)
            yield f"{what}, and so passed over: {', '.join(keys[:_MOST_NAMED])}{more}."


def notes_under_slurm(workload: Workload) -> list[str]:
    """The reader's notes, without what they say of the columns that this policy does read."""
    return now_used(with_fresh_notes(workload, _COLUMNS).notes, _READ)


def contradictions(
    jobs: Sequence[JobSpec], site: Site, platform: Platform, folder: Path
) -> Iterator[str]:
    """Where the log or `sinfo` shows another machine than the folder describes."""
    found: dict[str, list[tuple[str, str]]] = defaultdict(list)
    for job, name, fault in _faults(jobs, site):
        found[fault].append((job.id, name))
    machine = Path(platform.name).name
    for fault, cases in list(found.items())[:_MOST_NAMED]:
        yield (
            f"The log contradicts {machine}: job {cases[0][0]} ran on {cases[0][1]}, {fault} "
            f"({len(cases):,} of the jobs are like it). If the machine changed during the log, "
            "choose a period with --since and --until."
        )
    sinfo = part_of(folder, "sinfo.txt")
    hosts = read_machine(sinfo).hosts if sinfo else ()
    if other := [host.name for host in hosts if host.name not in site.node_ids]:
        yield f"sinfo.txt has nodes that {machine} lacks ({first_few(other)}); they are not used."


def _faults(jobs: Sequence[JobSpec], site: Site) -> Iterator[tuple[JobSpec, str, str]]:
    """At most one for each job. Only jobs of one node are known to have held just their needs."""
    kinds = {node: kind for kind, nodes in site.layout.kinds.items() for node in members(nodes)}
    stays: dict[int, list[tuple[float, Needs]]] = defaultdict(list)
    for job in sorted(jobs, key=lambda job: job.recorded_start):
        with as_input_error(f"job {job.id}"):
            names = expand(job.recorded_nodes or "")
        within = [site.partitions[name].nodes for name in partition_names(job.partition)]
        for name in names:
            if (node := site.node_ids.get(name)) is None:
                yield job, name, "which is not among its usable nodes"
                break
            if not any(nodes >> node & 1 for nodes in within):
                yield job, name, f"which is not in the partition {job.partition}"
                break
            if job.size == 1 and job.needs and job.recorded_wait is not None:
                start = job.recorded_start
                stays[node] = [stay for stay in stays[node] if stay[0] > start + _CLEAN_UP]
                stays[node].append((start + (job.runtime or 0), job.needs))
                for resource in RESOURCES:
                    held = sum(getattr(needs, resource) for _, needs in stays[node])
                    if held > getattr(kinds[node], resource) * (1 + 1e-6):
                        others = " beside the other jobs there" * (len(stays[node]) > 1)
                        yield job, name, f"which lacks the {resource} for it{others}"
                        break
