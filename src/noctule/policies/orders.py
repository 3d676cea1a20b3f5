"""Queue orders. Each gives a job a score; the lowest goes first, and ties keep arrival order.

`e` is the job's estimate, `q` its width, `w` its wait so far and `r` its submission, counted from
the first of the run. F1 to F4 are from Carastan-Santos and de Camargo (2017).
"""

from collections.abc import Callable
from math import log2, log10, sqrt
from typing import TypeAlias

from noctule.core.cluster import Cluster
from noctule.lazy import FeatureTable, Late
from noctule.model.choices import Parsers, parse_choice
from noctule.model.job import Job
from noctule.model.units import parse_duration
from noctule.policies.multifactor import Multifactor

Order: TypeAlias = Callable[[Job, Cluster], float]


def arrival(job: Job, cluster: Cluster) -> float:
    """First come, first served."""
    return job.rank


def spf(job: Job, cluster: Cluster) -> float:
    """Shortest first: e."""
    return job.estimate


def lpf(job: Job, cluster: Cluster) -> float:
    """Longest first: -e."""
    return -job.estimate


def sqf(job: Job, cluster: Cluster) -> float:
    """Narrowest first: q."""
    return cluster.width(job)


def lqf(job: Job, cluster: Cluster) -> float:
    """Widest first: -q."""
    return -cluster.width(job)


def saf(job: Job, cluster: Cluster) -> float:
    """Smallest area first: e q."""
    return job.estimate * cluster.width(job)


def laf(job: Job, cluster: Cluster) -> float:
    """Largest area first: -e q."""
    return -job.estimate * cluster.width(job)


def wfp3(job: Job, cluster: Cluster) -> float:
    """Old, short and wide jobs first: -(w / e)^3 q."""
    return -(((cluster.now - job.submit) / job.estimate) ** 3) * cluster.width(job)


def unicef(job: Job, cluster: Cluster) -> float:
    """Old, short and narrow jobs first: -w / (log2(q) e)."""
    return -(cluster.now - job.submit) / (log2(max(cluster.width(job), 2)) * job.estimate)


def f1(job: Job, cluster: Cluster) -> float:
    """Learnt by regression: log10(e) q + 870 log10(r)."""
    return log10(max(job.estimate, 1)) * cluster.width(job) + 870 * _log_submit(job, cluster)


def f2(job: Job, cluster: Cluster) -> float:
    """Learnt by regression: sqrt(e) q + 25600 log10(r)."""
    return sqrt(job.estimate) * cluster.width(job) + 25_600 * _log_submit(job, cluster)


def f3(job: Job, cluster: Cluster) -> float:
    """Learnt by regression: e q + 6860000 log10(r)."""
    return job.estimate * cluster.width(job) + 6_860_000 * _log_submit(job, cluster)


def f4(job: Job, cluster: Cluster) -> float:
    """Learnt by regression: e sqrt(q) + 530000 log10(r)."""
    return job.estimate * sqrt(cluster.width(job)) + 530_000 * _log_submit(job, cluster)


def _log_submit(job: Job, cluster: Cluster) -> float:
    return log10(max(job.submit - cluster.record.jobs[0].submit, 1))


ORDERS: dict[str, Order] = {
    "fcfs": arrival,
    "spf": spf,
    "lpf": lpf,
    "sqf": sqf,
    "lqf": lqf,
    "saf": saf,
    "laf": laf,
    "wfp3": wfp3,
    "unicef": unicef,
    "f1": f1,
    "f2": f2,
    "f3": f3,
    "f4": f4,
    "multifactor": Multifactor(),
}


FIXED_ORDERS: list[Order] = [arrival, spf, lpf, sqf, lqf, saf, laf, f1, f2, f3, f4]
"""Those in which a job keeps its score for as long as it waits."""
_OF_FEATURES: FeatureTable[Late] = FeatureTable({}, "orders")


def fixed(order: Order) -> Order:
    """Mark a feature's order as one of those."""
    FIXED_ORDERS.append(order)
    return order


def every_order() -> dict[str, Order]:
    """The built-in ones, then those of features, which this imports."""
    return ORDERS | {name: late.load() for name, late in _OF_FEATURES.items()}


_ARGUMENTS: dict[str, Parsers] = {
    "multifactor": dict.fromkeys(("age", "size", "usage"), float)
    | dict.fromkeys(("max_age", "half_life"), parse_duration)
}


def make_order(order: str | Order) -> Order:
    """From a name such as `spf` or `multifactor:age=2,size=0`, or a function as it is."""
    if not isinstance(order, str):
        return order
    table = {name: _ARGUMENTS.get(name, {}) for name in (*ORDERS, *_OF_FEATURES)}
    name, values = parse_choice("queue order", order, table)
    if name not in ORDERS:
        return every_order()[name]
    return Multifactor(**values) if name == "multifactor" else ORDERS[name]
