"""Each job's true fluid share and noise, and the share that the scheduler believes."""

from collections import defaultdict
from random import Random
from statistics import fmean

from noctule.model.job import Job, spec_of
from noctule.model.profiles import Delay
from noctule.model.seeds import stream_seed
from noctule.theory.energy import FLUID_SHARES, measured_share
from noctule.theory.energy.comparison import noise_factor

FIELD = "fluid_share"
"""A job's own share, among its further fields in the workload."""
MEAN_SHARE = fmean(share for row in FLUID_SHARES.values() for share in row.values())


def _kin(job: Job) -> str | None:
    """Jobs of one kin are alike: those of an application, or in a log without any, of a user."""
    return job.application or job.user


class Truth:
    """What the scheduler cannot see. It depends on the seed and the job, never on the schedule.

    Args:
        source: A number for all jobs without a share of their own; "random"; "table" for the mean
            of the measured clusters; or the name of one of these.
        noise: The deviation of the factors on a job's time and on its power.

    Attributes:
        guessed: How many jobs were not in the table, and got a share drawn from it.
    """

    def __init__(self, source: float | str, noise: float, seed: int) -> None:
        self._source, self._noise, self._seed = source, noise, seed
        self._cluster = str(source) if source in FLUID_SHARES else None
        rows = [FLUID_SHARES[self._cluster]] if self._cluster else FLUID_SHARES.values()
        self._cells = [share for row in rows for share in row.values()]
        self._known: dict[tuple[str | None, str | None], tuple[float, bool]] = {}
        self.guessed = 0

    def share(self, job: Job) -> float:
        spec = spec_of(job)
        if not isinstance(spec.profile, Delay):
            return 1.0  # flops are all fluid, and its transfers are a rigid part of their own
        if spec.extra and (own := spec.extra.get(FIELD)) is not None:
            return float(own)
        if not isinstance(self._source, str):
            return self._source
        if self._source == "random" or (kin := spec.application or spec.user) is None:
            self.guessed += self._source != "random"
            return self._drawn(f"job {job.workload} {job.id}")
        if (key := (spec.application, kin)) not in self._known:
            measured = measured_share(spec.application or "", self._cluster)
            self._known[key] = (self._drawn(kin), True) if measured is None else (measured, False)
        share, guessed = self._known[key]
        self.guessed += guessed
        return share

    def factors(self, job: Job) -> tuple[float, float]:
        """On its time and on its power, the same for all of its attempts."""
        if not self._noise:
            return 1.0, 1.0
        rng = Random(stream_seed(self._seed, f"run noise {job.workload} {job.id}"))
        return noise_factor(rng, self._noise), noise_factor(rng, self._noise)

    def _drawn(self, name: str) -> float:
        return self._cells[stream_seed(self._seed, f"fluid share {name}") % len(self._cells)]


class Belief:
    """The scheduler's model: "exact", "learned", or one share for all jobs.

    Learning stands for hardware counters: a job that ends below the highest frequency tells by how
    much it was slowed, noise included. The share of its kin is the least-squares fit of these.
    """

    def __init__(self, model: float | str) -> None:
        self._model = model
        self.learns = model == "learned"
        self._products: dict[str | None, float] = defaultdict(float)
        self._squares: dict[str | None, float] = defaultdict(float)

    def share(self, job: Job, true_share: float) -> float:
        if not isinstance(self._model, str):
            return self._model
        if not self.learns:
            return true_share
        if self.is_curious(job):
            return MEAN_SHARE
        return round(max(self._products[_kin(job)] / self._squares[_kin(job)], 0.0), 3)

    def is_curious(self, job: Job) -> bool:
        """Whether it has yet to see a job of this kin slowed."""
        return self.learns and not self._squares[_kin(job)]

    def observe(self, job: Job, frequency: float, stretch: float) -> None:
        lever = 1 / frequency - 1
        self._products[_kin(job)] += lever * (stretch - 1)
        self._squares[_kin(job)] += lever**2

    @staticmethod
    def alike(one: Job, other: Job) -> bool:
        return _kin(one) == _kin(other)
