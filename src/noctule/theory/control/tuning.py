"""Gains by pole placement, and whether a loop is stable with them."""

from math import cos, exp, inf, log, pi
from typing import NamedTuple

from noctule.theory.control.plant import Plant

SETTLING = 10.0
"""Periods."""
_LONGEST_DELAY = 500
"""Periods. The test of stability is quadratic in the delay."""


class Gains(NamedTuple):
    """u(k) = kp*e(k) + ki*(e(0) + ... + e(k)) + kd*(e(k) - e(k-1)), with e = reference - load."""

    kp: float
    ki: float = 0.0
    kd: float = 0.0


def p_gains(plant: Plant, settling: float = SETTLING) -> Gains:
    """The gain of a P controller that settles in this many periods, short of the reference."""
    return Gains((plant.a - _radius(settling)) / plant.b)


def pid_gains(
    plant: Plant, settling: float = SETTLING, overshoot: float = 0.0, pole: float = 0.0
) -> Gains:
    """The gains for a settling time in periods and an overshoot as a fraction.

    A third `pole` of 0 gives a PI controller. The loop's zero and the plant's delay are left out,
    so the two figures are targets and not bounds.

    >>> [round(gain, 4) for gain in pid_gains(Plant(0.179))]
    [2.232, 1.5432, 0.0]
    """
    return place_poles(plant.a, plant.b, settling, overshoot, pole)


def place_poles(a: float, b: float, settling: float, overshoot: float, pole: float = 0.0) -> Gains:
    if not 0 <= overshoot < 1:
        raise ValueError(f"the overshoot must be from 0 to under 1, not {overshoot:g}")
    if not -1 < pole < 1:
        raise ValueError(f"the third pole must lie between -1 and 1, not {pole:g}")
    r = _radius(settling)
    theta = pi * (-4 / settling) / log(overshoot) if overshoot else 0.0
    s = 2 * r * cos(theta)
    kd = -pole * r**2 / b + 0.0
    return Gains((a - r**2 - pole * s) / b - 2 * kd, (1 - s + r**2) * (1 - pole) / b, kd)


def is_stable(gains: Gains, plant: Plant) -> bool:
    """Whether every pole of the closed loop lies inside the unit circle (Schur and Cohn's test)."""
    (kp, ki, kd), a = gains, plant.a
    if ki:  # z^(1 + delay) (z - 1) (z - a) + b ((kp + ki + kd) z^2 - (kp + 2 kd) z + kd)
        own, fed_back = [1.0, -1 - a, a], [kp + ki + kd, -kp - 2 * kd, kd]
    else:
        own, fed_back = [1.0, -a], [kp + kd, -kd]
    lag = [0.0] * (1 + min(plant.delay, _LONGEST_DELAY))
    terms = [x + plant.b * y for x, y in zip(own + lag, lag + fed_back, strict=True)]
    while len(terms) > 1:
        if not abs(reflection := terms[-1] / terms[0]) < 1:
            return False
        terms = [x - reflection * y for x, y in zip(terms[:-1], terms[:0:-1], strict=True)]
    return True


def _radius(settling: float) -> float:
    if not 0 < settling < inf:
        raise ValueError(f"the settling time must be above 0 periods, not {settling:g}")
    return exp(-4 / settling)
