"""Campaigns: many runs from one description, resumable, with their statistics.

Each name is imported when it is first used, so that workers load no pandas.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from noctule.campaign.campaign import Campaign, load_campaign
    from noctule.campaign.latex import to_latex
    from noctule.campaign.plots import plot_means
    from noctule.campaign.repeat import Rerun, rerun
    from noctule.campaign.statistics import means, paired
    from noctule.campaign.study import Study

_HOMES = {
    "Campaign": "campaign",
    "Rerun": "repeat",
    "Study": "study",
    "load_campaign": "campaign",
    "means": "statistics",
    "paired": "statistics",
    "plot_means": "plots",
    "rerun": "repeat",
    "to_latex": "latex",
}

__all__ = [
    "Campaign",
    "Rerun",
    "Study",
    "load_campaign",
    "means",
    "paired",
    "plot_means",
    "rerun",
    "to_latex",
]


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
