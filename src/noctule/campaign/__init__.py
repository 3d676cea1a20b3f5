"""Campaigns: many runs from one description, resumable, with their statistics.

Each name is imported when it is first used, so that workers load no pandas.
"""

from typing import TYPE_CHECKING

from noctule.lazy import lazy_exports

if TYPE_CHECKING:
    from noctule.campaign.campaign import Campaign, load_campaign
    from noctule.campaign.contrasts import plot_boxes, plot_differences, plot_ratios
    from noctule.campaign.cost import cpu_hours
    from noctule.campaign.latex import means_to_latex, to_latex
    from noctule.campaign.packing import pack
    from noctule.campaign.plots import plot_means
    from noctule.campaign.repeat import Rerun, rerun
    from noctule.campaign.statistics import means, paired
    from noctule.campaign.study import Study

__all__ = [
    "Campaign",
    "Rerun",
    "Study",
    "cpu_hours",
    "load_campaign",
    "means",
    "means_to_latex",
    "pack",
    "paired",
    "plot_boxes",
    "plot_differences",
    "plot_means",
    "plot_ratios",
    "rerun",
    "to_latex",
]

__getattr__, __dir__ = lazy_exports(__name__)
