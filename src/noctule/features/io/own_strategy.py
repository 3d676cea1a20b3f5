"""A user's I/O strategy: checking each of its answers."""

from collections.abc import Callable, Sequence
from inspect import signature
from typing import Any

from noctule.model.errors import DecisionError, InputError
from noctule.theory.io.strategies import TIE, Request

MAX_REFUSALS = 1_000_000
"""Calls in a row at which a user's strategy may serve nobody."""


class CheckedStrategy:
    """Refuses, at the call, rates that break a cap or that would stop the run for ever."""

    def __init__(self, function: Callable[..., Any], *, may_wait: bool) -> None:
        self._function, self._refusals_allowed = function, MAX_REFUSALS * may_wait
        self._name = getattr(function, "__name__", type(function).__name__)
        self._refusals = 0
        try:
            signature(function).bind(*range(4))
        except TypeError:
            raise InputError(
                f"--io: {self._name} must take (pending, bandwidth, now, horizon)."
            ) from None

    def __call__(
        self, pending: Sequence[Request], bandwidth: float, now: float, horizon: float
    ) -> list[float]:
        answer = self._function(tuple(pending), bandwidth, now, horizon)
        who = f"at {now:g} s the I/O strategy {self._name}"
        try:
            rates = [] if isinstance(answer, dict) else [float(rate) for rate in answer]
        except (TypeError, ValueError):
            rates = []
        if len(rates) != len(pending):
            raise DecisionError(
                f"{who} returns {answer!r:.200}; return a list with one rate for each of the "
                f"{len(pending)} requests, in their order."
            )
        slack = bandwidth * TIE
        for request, rate in zip(pending, rates, strict=True):
            if not -slack <= rate <= request.cap + slack:
                raise DecisionError(
                    f"{who} gives job {request.job_id} a rate of {rate:g}; "
                    f"give it from 0 to its cap, {request.cap:g}."
                )
        if sum(rates) > bandwidth + slack:
            raise DecisionError(
                f"{who} gives out {sum(rates):g} in all, over the bandwidth of {bandwidth:g}."
            )
        self._refusals = 0 if max(rates) > slack else self._refusals + 1
        if self._refusals > self._refusals_allowed:
            cure = "" if self._refusals_allowed else ", or have --io-interval call it again"
            raise DecisionError(
                f"{who} serves none of the {len(pending)} requests, which could wait for ever; "
                f"serve one{cure}."
            )
        return [min(max(rate, 0.0), r.cap) for r, rate in zip(pending, rates, strict=True)]
