"""How bad a set of expected starts is."""

from collections.abc import Mapping

from noctule.model.errors import InputError
from noctule.model.job import Job

_NO_START = 1e9
"""Seconds of wait counted for a job that has no start, so that fewer such jobs are better."""


def checked_exponent(exponent: float) -> float:
    if not 0 < exponent <= 10:
        raise InputError(f"--exponent: {exponent} is not a number above 0 and at most 10.")
    return exponent


def cost_of(starts: Mapping[Job, float], exponent: float) -> float:
    """The sum of the waits to this power. Above 1, a long wait costs more than many short ones."""
    waits = (min(start - job.submit, _NO_START) for job, start in starts.items())
    return float(sum(wait**exponent for wait in waits))
