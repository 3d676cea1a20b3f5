"""One definition of each figure, as plain functions over a table of jobs.

The table is a DataFrame, or a dict of lists, with the columns of Batsim's `jobs.csv`.
"""

from noctule.metrics.jobs import (
    area_weighted_response,
    bounded_slowdowns,
    mean_bounded_slowdown,
    mean_response,
    mean_slowdown,
    mean_wait,
    non_backfilled_response,
    responses,
    slowdown_by_area,
    slowdown_by_size,
    slowdowns,
    wait_percentile,
    waits,
    weighted_slowdown,
)
from noctule.metrics.labels import Metric, metric
from noctule.metrics.machine import (
    useful_utilization,
    utilization,
    utilization_by_day_and_night,
    utilization_distribution,
    utilization_variance,
)
from noctule.metrics.own import own_metric
from noctule.metrics.schedule import trimmed_window
from noctule.metrics.users import jain_index, user_shares

__all__ = [
    "Metric",
    "area_weighted_response",
    "bounded_slowdowns",
    "jain_index",
    "mean_bounded_slowdown",
    "mean_response",
    "mean_slowdown",
    "mean_wait",
    "metric",
    "non_backfilled_response",
    "own_metric",
    "responses",
    "slowdown_by_area",
    "slowdown_by_size",
    "slowdowns",
    "trimmed_window",
    "useful_utilization",
    "user_shares",
    "utilization",
    "utilization_by_day_and_night",
    "utilization_distribution",
    "utilization_variance",
    "wait_percentile",
    "waits",
    "weighted_slowdown",
]
