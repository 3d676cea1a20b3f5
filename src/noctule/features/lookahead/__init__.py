"""Policies that try out futures, from the estimates alone, before they decide."""

from noctule.lazy import Late
from noctule.plugin.feature import Feature

FEATURE = Feature(
    "Look-ahead",
    policies={
        "portfolio": Late(f"{__name__}.portfolio", "Portfolio"),
        "plan": Late(f"{__name__}.planning", "PlanBased"),
    },
)
