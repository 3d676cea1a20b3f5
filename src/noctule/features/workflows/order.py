"""`--order bottom-level`."""

from noctule.core.cluster import Cluster
from noctule.model.errors import InputError
from noctule.model.job import Job, spec_of
from noctule.policies.orders import fixed


@fixed
def bottom_level(job: Job, cluster: Cluster) -> float:
    """The longest path to the end of its workflow first, by true lengths; for other jobs, -e."""
    spec = spec_of(job)
    if spec.bottom_level is not None:
        return -round(spec.bottom_level, 9)  # the order of a sum breaks no tie
    if spec.ties and spec.ties.after:
        raise InputError(
            f"job {job.id} follows others, and the run was set up without their bottom levels; "
            "give the order bottom-level as a setting, when the run is made."
        )
    return -job.estimate
