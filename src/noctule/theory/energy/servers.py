"""What one server draws, and what it costs to switch it off and on.

The four formulas are those of Georges Da Costa's talk on DVFS, which gives no coefficients.
"""

from dataclasses import dataclass
from math import inf

from noctule.theory.energy._roots import rising_root


def linear_power(load: float, idle: float, full: float) -> float:
    """Pmin + load (Pmax - Pmin).

    >>> linear_power(0.5, 100, 200)
    150.0
    """
    return idle + _checked(load) * (full - idle)


def voltage_power(load: float, idle: float, c: float, voltage: float, frequency: float) -> float:
    """Pmin + load c V^2 f."""
    return idle + _checked(load) * c * voltage**2 * frequency


def thermal_power(
    load: float,
    idle: float,
    c: float,
    voltage: float,
    frequency: float,
    watts_per_degree: float,
    temperature: float,
) -> float:
    """`voltage_power` plus a term in the temperature, which is an input and has no dynamics."""
    return voltage_power(load, idle, c, voltage, frequency) + watts_per_degree * temperature


def _checked(load: float) -> float:
    if not 0 <= load <= 1:
        raise ValueError(f"the load is {load:g}; give a share from 0 to 1")
    return load


@dataclass(frozen=True)
class PowerSupply:
    """P_DC = w0 + w1 P_AC + w2 P_AC^k, for P_AC from 0 to `rated` watts at the wall."""

    w0: float
    w1: float
    w2: float
    rated: float
    k: float = 2.0

    def __post_init__(self) -> None:
        if not (0 < self.rated < inf and self.k >= 1):
            raise ValueError("a supply needs a rated power above 0, and an exponent from 1 up")
        # The slope is monotonic, so its two ends tell.
        slopes = [self.w1 + self.w2 * self.k * wall ** (self.k - 1) for wall in (0.0, self.rated)]
        if not (min(slopes) >= 0 and max(slopes) > 0):
            raise ValueError(
                f"this supply's output does not rise from 0 to {self.rated:g} W at the wall; "
                "correct its coefficients, or lower its rated power"
            )

    def delivered(self, wall: float) -> float:
        """The watts that reach the server."""
        return float(self.w0 + self.w1 * wall + self.w2 * wall**self.k)

    def wall(self, delivered: float) -> float:
        """The watts at the wall when the server draws `delivered`."""
        least, most = self.delivered(0.0), self.delivered(self.rated)
        if not least <= delivered <= most:
            raise ValueError(f"this supply delivers {least:g} to {most:g} W, not {delivered:g}")
        return rising_root(lambda wall: self.delivered(wall) - delivered, 0.0, self.rated)


@dataclass(frozen=True)
class Switch:
    """A node that can sleep. The defaults are those of Batsim's example platform.

    >>> round(Switch().break_even, 2)
    211.68
    """

    idle_watts: float = 95.0
    off_watts: float = 9.75
    off_seconds: float = 6.1
    off_joules: float = 6.1 * 100.997
    on_seconds: float = 151.52
    on_joules: float = 151.52 * 125.174

    def joules_off(self, gap: float) -> float:
        """The energy of an idle gap in which the node is switched off and on again."""
        asleep = gap - (self.off_seconds + self.on_seconds)
        if asleep < 0:
            raise ValueError(f"a gap of {gap:g} s is too short to switch off and on")
        return self.off_joules + self.on_joules + self.off_watts * asleep

    def joules_idle(self, gap: float) -> float:
        return self.idle_watts * gap

    @property
    def break_even(self) -> float:
        """The shortest gap in which sleeping pays; `math.inf` if it saves no power."""
        if self.idle_watts <= self.off_watts:
            return inf
        seconds = self.on_seconds + self.off_seconds
        surplus = self.on_joules + self.off_joules - self.off_watts * seconds
        return max(seconds, surplus / (self.idle_watts - self.off_watts))
