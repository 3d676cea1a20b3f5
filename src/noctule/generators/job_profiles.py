"""What generated jobs do while they run: let time pass, compute, or also use the PFS."""

from dataclasses import dataclass
from functools import cache
from typing import Literal

from noctule.generators.recipes import Bytes, Duration, Positive
from noctule.model.profiles import Composed, Homogeneous, Pfs, Profile
from noctule.model.workload import Workload


@dataclass(frozen=True)
class JobProfile:
    """The `profile` table of a recipe.

    Attributes:
        type: `delay` takes the run time on any platform. `compute` takes it on hosts of speed
            `flops`. `pfs` reads, computes likewise, and writes.
        read, write: Bytes for each node of a `pfs` job.
        allowance: Added to each limit. By default 1 s for `compute`, so that a job that needs its
            whole limit is not killed, and 10 minutes for `pfs`.
    """

    type: Literal["delay", "compute", "pfs"] = "delay"
    flops: Positive = 1e9
    read: Bytes = 0.0
    write: Bytes = 0.0
    allowance: Duration | None = None

    def __post_init__(self) -> None:
        if (self.type == "pfs") != bool(self.read or self.write):
            raise ValueError('type = "pfs" needs read or write, and they need it')

    def apply(self, workload: Workload) -> None:
        """Replace the run times of a workload that was just drawn."""
        if self.type == "delay":
            return
        allowance = self.allowance
        if allowance is None:
            allowance = 600.0 if self.type == "pfs" else 1.0
        profile = cache(self._profile)
        for job in workload.jobs:
            if job.runtime is not None:
                job.profile, job.profile_name = profile(job.runtime), None
                job.walltime += allowance

    def _profile(self, seconds: float) -> Profile:
        work = Homogeneous(seconds * self.flops)
        if self.type == "compute":
            return work
        before = [Pfs(self.read, 0.0)] if self.read else []
        after = [Pfs(0.0, self.write)] if self.write else []
        return Composed((*before, work, *after))
