"""Laws of the time between two failures of one node, each set by its mean and its shape."""

from dataclasses import dataclass
from math import exp, inf, lgamma, log, sqrt
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class FailureLaw:
    """`mean` is the MTBF of one node, in seconds. Subclasses say what `shape` means.

    A subclass whose `name` is that of a `scipy.stats` law with one shape needs nothing else.
    """

    mean: float
    shape: float = 1.0
    name: ClassVar[str]

    def __post_init__(self) -> None:
        if not 0 < self.mean < inf:
            raise ValueError(f"the MTBF must be a positive time, not {self.mean:g}")
        if not 0 < self.shape < inf:
            raise ValueError(f"the shape of a failure law must be positive, not {self.shape:g}")

    def log_survival(self, age: Floats) -> Floats:
        """ln P(X > age)."""
        return np.asarray(self._in_scipy().logsf(age))

    def draw(self, rng: np.random.Generator, count: int) -> Floats:
        return np.asarray(self._in_scipy().rvs(count, random_state=rng))

    @classmethod
    def fit(cls, gaps: Floats) -> tuple["FailureLaw", float]:
        """The most likely law of this family, and its log-likelihood."""
        from scipy import stats

        shape, scale, likelihood = _most_likely(cls.name, gaps)
        return cls(scale * float(getattr(stats, cls.name).mean(shape)), shape), likelihood

    def cdf(self, age: ArrayLike) -> Floats:
        """P(X <= age)."""
        return -np.expm1(self.log_survival(np.asarray(age, dtype=float)))

    def _in_scipy(self) -> Any:
        from scipy import stats

        family = getattr(stats, self.name)
        return family(self.shape, scale=self.mean / family.mean(self.shape))


class Exponential(FailureLaw):
    """Memoryless: a node's age says nothing of its next failure."""

    name = "exponential"

    def log_survival(self, age: Floats) -> Floats:
        return -age / self.mean

    def draw(self, rng: np.random.Generator, count: int) -> Floats:
        return rng.exponential(self.mean, count)

    @classmethod
    def fit(cls, gaps: Floats) -> tuple[FailureLaw, float]:
        mean = float(gaps.mean())
        return cls(mean), -len(gaps) * (log(mean) + 1)


class Weibull(FailureLaw):
    """Survival exp(-(t/s)^k). With a shape k under 1, young nodes fail more than old ones."""

    name = "weibull"

    @property
    def scale(self) -> float:
        return self.mean * exp(-lgamma(1 + 1 / self.shape))

    def log_survival(self, age: Floats) -> Floats:
        return -np.power(age / self.scale, self.shape)

    def draw(self, rng: np.random.Generator, count: int) -> Floats:
        return self.scale * rng.weibull(self.shape, count)

    @classmethod
    def fit(cls, gaps: Floats) -> tuple[FailureLaw, float]:
        shape, scale, likelihood = _most_likely("weibull_min", gaps)
        return cls(scale * exp(lgamma(1 + 1 / shape)), shape), likelihood


class Gamma(FailureLaw):
    """Shape k and scale mean / k. With k under 1, young nodes fail more than old ones."""

    name = "gamma"

    def log_survival(self, age: Floats) -> Floats:
        from scipy.special import gammaincc

        survival: Floats = gammaincc(self.shape, age * self.shape / self.mean)
        return np.log(np.maximum(survival, 1e-300))

    def draw(self, rng: np.random.Generator, count: int) -> Floats:
        return rng.gamma(self.shape, self.mean / self.shape, count)


class LogNormal(FailureLaw):
    """ln X is Normal(m, s^2), with the shape k = m / s^2 and X in seconds."""

    name = "lognormal"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.mean <= 1:
            raise ValueError("a LogNormal law set by its shape needs an MTBF above one second")

    @property
    def sigma(self) -> float:
        return sqrt(log(self.mean) / (self.shape + 0.5))

    @property
    def location(self) -> float:
        return self.shape * self.sigma**2

    def log_survival(self, age: Floats) -> Floats:
        from scipy.special import log_ndtr

        with np.errstate(divide="ignore"):
            result: Floats = log_ndtr((self.location - np.log(age)) / self.sigma)
        return result

    def draw(self, rng: np.random.Generator, count: int) -> Floats:
        return rng.lognormal(self.location, self.sigma, count)

    @classmethod
    def fit(cls, gaps: Floats) -> tuple[FailureLaw, float]:
        sigma, scale, likelihood = _most_likely("lognorm", gaps)
        return cls(scale * exp(sigma**2 / 2), log(scale) / sigma**2), likelihood


LAWS: dict[str, type[FailureLaw]] = {
    law.name: law for law in (Exponential, Weibull, Gamma, LogNormal)
}


class FittedLaw(NamedTuple):
    law: FailureLaw
    aic: float
    """Akaike's criterion: lower is better."""
    ks_distance: float
    """The largest distance between the law's distribution function and the sample's."""


def fit_laws(gaps: ArrayLike) -> list[FittedLaw]:
    """Fit every family to positive gaps by maximum likelihood, and put the best first.

    A family with no member for these gaps, as when they are all equal, is left out.
    """
    sample = np.sort(np.asarray(gaps, dtype=float))
    if len(sample) < 2 or sample[0] <= 0:
        raise ValueError("fitting a failure law needs at least two gaps, all positive")
    steps = np.arange(len(sample) + 1) / len(sample)
    fits = []
    for family in LAWS.values():
        try:
            law, likelihood = family.fit(sample)
        except ValueError:
            continue
        cdf = law.cdf(sample)
        distance = max((steps[1:] - cdf).max(), (cdf - steps[:-1]).max())
        parameters = 1 if family is Exponential else 2
        fits.append(FittedLaw(law, 2 * parameters - 2 * likelihood, float(distance)))
    return sorted(fits, key=lambda fit: fit.aic)


def _most_likely(scipy_name: str, gaps: Floats) -> tuple[float, float, float]:
    from scipy import stats

    if np.ptp(gaps) <= 1e-6 * gaps.max():
        raise ValueError("the gaps are all equal")
    family: Any = getattr(stats, scipy_name)
    unit = float(gaps.mean())  # the optimiser starts from a scale near 1
    shape, _, scale = family.fit(gaps / unit, floc=0)
    likelihood = family.logpdf(gaps, shape, 0, scale * unit).sum()
    return float(shape), float(scale * unit), float(likelihood)
