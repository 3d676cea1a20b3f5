"""Failure laws as users type them: `weibull:10y:0.7`, `exponential(platform=1h)`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from noctule.model.choices import parse_choice
from noctule.model.errors import InputError
from noctule.plugin.settings import Setting, positive, positive_duration

if TYPE_CHECKING:
    from noctule.theory.resilience.laws import FailureLaw

EXAMPLES = "exponential:10y, weibull:10y:0.7 or exponential:platform=1h"


def law_table() -> dict[str, type[FailureLaw]]:
    from noctule.theory.resilience.laws import LAWS

    return LAWS


def failure_law(setting: Setting[Any], value: object, nodes: int) -> FailureLaw:
    """`NAME:MTBF[:SHAPE]`, where the MTBF is that of one node unless it is called `platform=`."""
    from noctule.theory.resilience.laws import FailureLaw

    if isinstance(value, FailureLaw):
        return value
    try:
        return _parse(str(value), nodes)
    except ValueError as error:
        raise InputError(
            f"{setting.flag} {value}: {str(error).rstrip('.')}. Write a law as {EXAMPLES}."
        ) from None


def _parse(text: str, nodes: int) -> FailureLaw:
    parsers = {"mtbf": positive_duration, "platform": positive_duration, "shape": positive}
    laws, text = law_table(), text.lower().replace("log-normal", "lognormal")
    name, values = parse_choice(
        "failure law", text, dict.fromkeys(laws, parsers), ("mtbf", "shape")
    )
    family = laws[name]
    if ("mtbf" in values) == ("platform" in values):
        raise ValueError("give either the MTBF of a node or that of the platform")
    if ("shape" in values) == (family.name == "exponential"):
        raise ValueError(f"this law {'has no' if 'shape' in values else 'needs a'} shape")
    mean = values["mtbf"] if "mtbf" in values else values["platform"] * nodes
    return family(mean, values.get("shape", 1.0))
