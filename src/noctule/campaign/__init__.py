"""Campaigns: many runs from one description, resumable, with their statistics.

Each name is imported when it is first used, so that workers load no pandas.
"""

from typing import TYPE_CHECKING

from noctule.lazy import lazy_exports

if TYPE_CHECKING:
    from noctule.campaign.campaign import Campaign, load_campaign
    from noctule.campaign.latex import to_latex
    from noctule.campaign.plots import plot_means
    from noctule.campaign.repeat import Rerun, rerun
    from noctule.campaign.statistics import means, paired
    from noctule.campaign.study import Study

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

__getattr__, __dir__ = lazy_exports(__name__)
