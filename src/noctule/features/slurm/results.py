"""Waits for each partition, account and size of job, beside those that the log recorded."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from statistics import fmean
from typing import NamedTuple

from noctule.core.agent import Agent
from noctule.core.cluster import Cluster
from noctule.features.slurm.policy import Slurm
from noctule.features.slurm.request import STARTED
from noctule.metrics.jobs import percentile
from noctule.model.errors import first_few
from noctule.model.job import Job, spec_of
from noctule.model.record import Table

TABLE = "slurm_waits"


class Waits(NamedTuple):
    """Of one group of jobs, in seconds from eligibility. None where it has no such job."""

    by: str
    group: str
    jobs: int
    rejected: int
    mean_wait: float | None
    recorded_mean_wait: float | None
    p95_wait: float | None
    recorded_p95_wait: float | None
    max_wait: float | None
    recorded_max_wait: float | None


def _size_class(job: Job) -> tuple[int, str]:
    low = 1 << max(job.size, 1).bit_length() - 1
    return low, f"{low}-{2 * low - 1} nodes" if low > 1 else "1 node"


GROUPS: dict[str, Callable[[Job], tuple[float, str]]] = {
    "all": lambda job: (0, "all"),
    "partition": lambda job: (0, job.partition or "none"),
    "account": lambda job: (0, job.account or "none"),
    "size": _size_class,
}
"""Each gives a job's group: a number to sort by, and a name."""


def waits_by(
    by: str, jobs: Sequence[Job], group_of: Callable[[Job], tuple[float, str]]
) -> list[Waits]:
    """The jobs that were already running at time 0 have no wait to count."""
    groups: dict[tuple[float, str], list[Job]] = defaultdict(list)
    for job in jobs:
        if STARTED not in job.extra:
            groups[group_of(job)].append(job)
    rows = []
    for (_, name), own in sorted(groups.items()):
        simulated = sorted(job.attempts[0].start - job.submit for job in own if job.attempts)
        recorded = sorted(wait for job in own if (wait := spec_of(job).recorded_wait) is not None)
        figures = [
            figure(waits) if waits else None
            for figure in (fmean, lambda waits: percentile(waits, 95), max)
            for waits in (simulated, recorded)
        ]
        rows.append(Waits(by, name, len(own), len(own) - len(simulated), *figures))
    return rows


class Results(Agent):
    def on_close(self, cluster: Cluster) -> None:
        record = cluster.record
        groups = {by: waits_by(by, record.jobs, group_of) for by, group_of in GROUPS.items()}
        record.tables[TABLE] = Table(Waits._fields, [r for rows in groups.values() for r in rows])
        for row in groups.pop("all"):
            if row.recorded_mean_wait is not None:
                record.figures["recorded_mean_wait"] = row.recorded_mean_wait
                record.figures["recorded_p95_wait"] = row.recorded_p95_wait
        for by, rows in groups.items():
            for figure in ("mean_wait", "p95_wait") if len(rows) > 1 else ():
                record.figures[f"{figure}_by_{by}"] = {r.group: getattr(r, figure) for r in rows}
        if not isinstance(policy := cluster.policy, Slurm):
            return
        for limit, ids in policy.rejected.items():
            record.figures.setdefault("rejected_by_limit", {})[limit] = len(ids)
            record.warnings.append(
                f"Rejected by {limit}, and so missing from the waits: {len(ids):,} of the jobs "
                f"({first_few(ids)})."
            )
        record.warnings += [
            f"The log contradicts the site's {limit}: {len(ids):,} of the jobs exceed it "
            f"({first_few(ids)}). They ran in the log, so they run here."
            for limit, ids in policy.exempted.items()
        ]
