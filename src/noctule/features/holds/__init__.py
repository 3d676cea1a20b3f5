"""Jobs that the workload itself holds: until a time, after other jobs, or for their other parts."""

from operator import attrgetter

from noctule.lazy import Late
from noctule.metrics.labels import Metric
from noctule.plugin.assembly import Assembly, Stage
from noctule.plugin.feature import Feature


def _has_ties(assembly: Assembly) -> bool:
    return any(map(attrgetter("ties"), assembly.workload.detailed))


_METRICS = {
    "held_jobs": Metric("Jobs that the workload held", "count"),
    "mean_held_time": Metric("Mean time that it held them", "s"),
    "parents_missing": Metric("Jobs that follow a missing job", "count"),
    "parents_failed": Metric("Jobs that follow one that did not succeed", "count"),
}

FEATURE = Feature(
    "Held jobs",
    install={Stage.USERS: Late(f"{__name__}.ties", "install")},
    wanted=_has_ties,
    metrics=_METRICS,
    windowless=list(_METRICS),
)
