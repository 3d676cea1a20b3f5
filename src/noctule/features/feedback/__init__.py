"""Replay with feedback: the session graph of a log, and the users who follow it."""

from noctule.features.feedback import settings
from noctule.lazy import Late
from noctule.metrics.labels import Metric
from noctule.plugin.assembly import Stage
from noctule.plugin.feature import Feature

FEATURE = Feature(
    "Replay with feedback",
    (settings.FEEDBACK, settings.SESSIONS),
    install={Stage.USERS: Late(f"{__name__}.setup", "install")},
    windowless=("sessions", "mean_lateness", "relative_lateness", "additional_lateness"),
    section=Late(f"{__name__}.section", "add_section"),
    metrics={
        "mean_lateness": Metric("Mean lateness", "s"),
        "relative_lateness": Metric("Relative lateness"),
        "additional_lateness": Metric("Additional lateness", "s"),
        "sessions": Metric("User sessions", "count"),
    },
)
