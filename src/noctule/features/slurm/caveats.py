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
from noctule.formats.machine_files import read_machine
from noctule.formats.node_lists import expand
from noctule.formats.slurm_conf import SlurmConf
from noctule.model.errors import as_input_error, first_few
from noctule.model.needs import RESOURCES, WHOLE
from noctule.model.platform import Platform
from noctule.model.workload import JobSpec
from noctule.plugin.assembly import Assembly

_MOST_NAMED = 40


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
            f"{left_out:,} of the log's jobs never started or had not ended. They are left out, "
            "though they took nodes or places in the queue."
        )
    in_conf, strange = passed_over(conf)
    for what, keys in ("Set, but not modelled", in_conf + unmodelled), ("Unknown keys", strange):
        if keys:
            more = f" and {len(keys) - _MOST_NAMED:,} more" * (len(keys) > _MOST_NAMED)
            yield f"{what}, and so passed over: {', '.join(keys[:_MOST_NAMED])}{more}."


def contradictions(
    jobs: Sequence[JobSpec], site: Site, platform: Platform, folder: Path
) -> Iterator[str]:
    """Where the log or `sinfo` shows another machine than the folder describes."""
    kinds = site.layout.kinds.items()
    found: dict[str, list[tuple[str, str]]] = defaultdict(list)
    for job in jobs:
        with as_input_error(f"job {job.id}"):
            names = expand(job.recorded_nodes or "")
        needs = job.needs or WHOLE
        within = site.partitions[partition_names(job.partition)[0]].nodes
        for name in names:
            if (node := site.node_ids.get(name)) is None:
                fault = "which is not among its usable nodes"
            elif not within >> node & 1 and "," not in (job.partition or ""):
                fault = f"which is not in the partition {job.partition}"
            else:
                kind = next(kind for kind, nodes in kinds if nodes >> node & 1)
                short = [r for r, a, b in zip(RESOURCES, needs, kind, strict=False) if a > b]
                fault = (
                    f"which has too little for it ({short[0]})" if short and job.size == 1 else ""
                )
            if fault:
                found[fault].append((job.id, name))
                break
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
