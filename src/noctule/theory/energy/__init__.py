"""The mathematics of power and frequency, in watts, seconds and joules. x stands for f / fmax."""

from noctule.theory.energy.advice import advise_frequency
from noctule.theory.energy.allocation import greedy_allocation, most_busy_nodes
from noctule.theory.energy.comparison import compare_models, synthetic_measures
from noctule.theory.energy.counters import PowerModel, power_errors
from noctule.theory.energy.dvfs import Dvfs, Measure, fit_dvfs, stretch
from noctule.theory.energy.servers import (
    PowerSupply,
    Switch,
    linear_power,
    thermal_power,
    voltage_power,
)
from noctule.theory.energy.shares import DOUBTFUL, FLUID_SHARES, measured_share

__all__ = [
    "DOUBTFUL",
    "FLUID_SHARES",
    "Dvfs",
    "Measure",
    "PowerModel",
    "PowerSupply",
    "Switch",
    "advise_frequency",
    "compare_models",
    "fit_dvfs",
    "greedy_allocation",
    "linear_power",
    "measured_share",
    "most_busy_nodes",
    "power_errors",
    "stretch",
    "synthetic_measures",
    "thermal_power",
    "voltage_power",
]
