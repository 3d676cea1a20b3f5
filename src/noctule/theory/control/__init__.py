"""Feedback control of a file server's load, by the number of best-effort tasks submitted."""

from noctule.theory.control.controllers import (
    AdaptivePi,
    Carry,
    Constant,
    Controller,
    Fill,
    FillPi,
    Integral,
    Merged,
    ModelFree,
    Pid,
    Reading,
    Tap,
)
from noctule.theory.control.folding import folding_limit
from noctule.theory.control.identification import Fit, fit_log, fit_steady
from noctule.theory.control.plant import LoadAverage, Plant, dynamic_reference
from noctule.theory.control.response import Response, Tracking, respond
from noctule.theory.control.tuning import Gains, is_stable, p_gains, pid_gains

__all__ = [
    "AdaptivePi",
    "Carry",
    "Constant",
    "Controller",
    "Fill",
    "FillPi",
    "Fit",
    "Gains",
    "Integral",
    "LoadAverage",
    "Merged",
    "ModelFree",
    "Pid",
    "Plant",
    "Reading",
    "Response",
    "Tap",
    "Tracking",
    "dynamic_reference",
    "fit_log",
    "fit_steady",
    "folding_limit",
    "is_stable",
    "p_gains",
    "pid_gains",
    "respond",
]
