"""Carbon, prices and non-urgent jobs."""

from typing import Any

from noctule.model.calendar import Date
from noctule.plugin.settings import (
    Setting,
    anything,
    date,
    duration,
    one_of,
    or_off,
    share_or_percent,
    switch,
)

EXACT = "exact"
DUE = "due_after"
"""The field in which readers put a `deadline`, as seconds after the job's submission."""
RULES = {
    "lowest-slot": "Start when the forecast is least.",
    "lowest-window": "Start so that the forecast over the whole job is least.",
    "carbon-time": "Start with the largest saving for each second of response (GAIA).",
    "interruptible": "Run in the cheapest slots, and pause between them (Wait Awhile).",
    "threshold": "Run while the series is under the 30th percentile of a day (Ecovisor).",
    "planned": "Book the best window among those that the plan leaves free.",
}
GOALS = {"carbon": "Lower the emissions.", "price": "Lower the cost."}


def _forecast(value: Any) -> str:
    return EXACT if (text := str(value).strip()).lower() == EXACT else text


# fmt: off
CARBON: Setting[Any] = Setting(
    "carbon", or_off(anything), None, "The grid's intensity: a table of dates and gCO2e/kWh.",
    "FILE", path=True)
PRICE: Setting[Any] = Setting(
    "price", or_off(anything), None, "A table of dates and prices for a MWh.", "FILE", path=True)
CARBON_COLUMN: Setting[str | None] = Setting(
    "carbon_column", str, None, "The column of intensities, in a file that has several.", "COLUMN")
PRICE_COLUMN: Setting[str | None] = Setting(
    "price_column", str, None, "The column of prices, in a file that has several.", "COLUMN")
START_DATE: Setting[Date | None] = Setting(
    "start_date", date, None, "The date of time 0 in the series. Default: the log's own.", "DATE")
REPEAT = Setting("repeat_series", switch, False, "Repeat a series that does not cover the run.")
FORECAST: Setting[str | None] = Setting(
    "forecast", or_off(_forecast), None,
    "The true future, or a column of the series' file. Default: the past day repeats.",
    "exact|COLUMN")
DEFER: Setting[str | None] = Setting(
    "defer", or_off(one_of("rule of deferral", lambda: RULES)), None,
    "The rule that chooses when non-urgent jobs run.", "RULE", choices=lambda: RULES)
DEFER_FOR: Setting[str | None] = Setting(
    "defer_for", one_of("goal", lambda: GOALS), None,
    "The series that the rule follows, if both are given. Default: carbon.", "carbon|price",
    choices=lambda: GOALS)
SLACK: Setting[float | None] = Setting(
    "slack", duration, None, "How long a job with no deadline may be put off.", "DURATION")
SLACK_SHARE = Setting(
    "slack_share", share_or_percent, 1.0,
    "The share of the jobs, drawn at random, that have this slack.", "SHARE")
# fmt: on

ALL: tuple[Setting[Any], ...] = (
    *(CARBON, PRICE, CARBON_COLUMN, PRICE_COLUMN, START_DATE, REPEAT, FORECAST),
    *(DEFER, DEFER_FOR, SLACK, SLACK_SHARE),
)
