"""A job as Slurm's controller sees it, in one of its partitions."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from math import inf
from typing import Any, NamedTuple

from noctule.core.shares import Shape
from noctule.features.slurm.site import MEGABYTE, Association, Partition, Qos, Site, Tres
from noctule.formats.tres import MEMORY_PER
from noctule.model.job import Job, spec_of
from noctule.model.masks import Mask
from noctule.model.needs import WHOLE, Needs
from noctule.model.units import DAY

NO_LIMIT = 365 * DAY
"""What Slurm plans with for a job that has no time limit."""
SUBMITTED, ELIGIBLE, STARTED = "submitted_ago", "eligible_ago", "started_ago"
"""Fields of a job from before time 0: the seconds that had passed by then."""


class Rule(NamedTuple):
    """All the jobs that share `counter` may hold at most `cap` of `resource`."""

    limit: str
    counter: tuple[object, ...]
    resource: str
    cap: float


@dataclass(slots=True, eq=False)
class Request:
    """
    Attributes:
        allowed: The nodes of its partition that could hold it.
        seconds: The time to plan for.
        memory_per_cpu: In bytes, or 0 if it asked for memory by the node.
        arrival: Settles the order of equal priorities.
        array: The id of its array, if it is a task of one.
        fixed_priority: The factors that do not change while it waits.
        kind: A number that it shares with the jobs that ask for just the same.
        key: Its place in the queue.
    """

    job: Job
    needs: Needs
    shape: Shape
    size: int
    allowed: Mask
    seconds: float
    memory_per_cpu: float
    tres: Tres
    partition: Partition
    qos: Qos
    association: Association
    reservation: str
    eligible: float
    arrival: tuple[Any, ...]
    array: str
    rules: tuple[Rule, ...] = ()
    fixed_priority: float = 0.0
    kind: int = 0
    key: tuple[Any, ...] = ()


def requests_of(job: Job, shape: Shape, site: Site) -> list[Request]:
    """One for each partition that the job names."""
    spec, extra = spec_of(job), job.extra
    needs = spec.needs or WHOLE
    eligible = job.submit - extra.get(ELIGIBLE, 0.0)
    submit = min(spec.submit, job.submit) - extra.get(SUBMITTED, 0.0)
    if job.id in site.released:
        submit = eligible
    numbers = re.fullmatch(r"(\d{1,18})(?:_(\d{1,18}))?", job.id)
    number, task = map(int, numbers.groups("-1")) if numbers else (0, -1)
    requests = []
    for name in dict.fromkeys(partition_names(job.partition)):
        partition = site.partitions[name]
        association = site.association(job.account, job.user, partition.name)
        qos = qos_name(extra) or association.default_qos or "normal"
        allowed, per_cpu = shape.allowed & partition.nodes, needs.memory / (needs.cores or inf)
        is_default = abs(per_cpu - partition.memory_per_cpu) < 1
        requests.append(
            Request(
                job,
                needs,
                shape,
                spec.size,
                allowed,
                min(job.estimate, NO_LIMIT),
                per_cpu if extra.get(MEMORY_PER, "cpu" * is_default) == "cpu" else 0.0,
                _tres(needs, spec.size, allowed, partition, site),
                partition,
                site.qos.get(qos) or site.qos.setdefault(qos, Qos(qos)),
                association,
                str(extra.get("Reservation") or "").lower(),
                eligible,
                (submit, number, task, job.number),
                str(number) if task >= 0 else "",
            )
        )
    return requests


def qos_name(extra: Mapping[str, Any]) -> str:
    return str(extra.get("QOS") or extra.get("qos") or "").lower()


def partition_names(text: str | None) -> list[str]:
    return [name.strip() for name in (text or "").lower().split(",")]


def _tres(needs: Needs, size: int, allowed: Mask, partition: Partition, site: Site) -> Tres:
    """A job that takes whole nodes is counted as on the smallest that it may use."""
    cores, gpus = needs.cores, needs.gpus
    if needs.is_whole:
        kinds = [kind for kind, nodes in site.layout.kinds.items() if nodes & allowed]
        cores = min((kind.cores for kind in kinds), default=cores)
        gpus = min((kind.gpus for kind in kinds), default=gpus)
    tres = {
        "cpu": round(cores * size, 3),
        "mem": round(needs.memory * size / MEGABYTE, 3),
        "gres/gpu": round(gpus * size, 3),
        "node": size,
    }
    if needs.gpu_type:
        tres[f"gres/gpu:{needs.gpu_type.lower()}"] = tres["gres/gpu"]
    costs = [weight * tres.get(name, 0) for name, weight in partition.billing.items()]
    billing = (max if "max_tres" in site.flags else sum)(costs) if costs else tres["cpu"]
    return tres | {"billing": billing, "jobs": 1}
