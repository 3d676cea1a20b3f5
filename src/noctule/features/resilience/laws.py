"""Failure laws as users type them: `weibull:10y:0.7`, `exponential(platform=1h)`."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

from noctule.model.choices import choose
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
    # A comma between digits is a decimal comma or a separator: neither reading is safe.
    if re.search(r"\d,\d", text):
        raise ValueError("use a point for decimals, and a colon between values")
    name, *terms = (term.strip() for term in re.split("[:,(]", text.lower().strip().rstrip(")")))
    family = choose("failure law", name.replace("-", ""), law_table())
    values: dict[str, str] = {}
    for term in terms:
        key, equals, value = (part.strip() for part in term.rpartition("="))
        if not equals:
            key = "shape" if values.keys() & {"mtbf", "platform"} else "mtbf"
        if key not in ("mtbf", "platform", "shape") or key in values:
            raise ValueError(
                f"{term!r} is not expected; the values are mtbf or platform, and shape"
            )
        values[key] = value
    if ("mtbf" in values) == ("platform" in values):
        raise ValueError("give either the MTBF of a node or that of the platform")
    if ("shape" in values) == (family.name == "exponential"):
        raise ValueError(f"this law {'has no' if 'shape' in values else 'needs a'} shape")
    if "mtbf" in values:
        mean = positive_duration(values["mtbf"])
    else:
        mean = positive_duration(values["platform"]) * nodes
    return family(mean, positive(values.get("shape", 1)))
