"""`--feedback`: users who wait for their results before they submit more."""

from pathlib import Path
from typing import Any

from noctule.model.units import HOUR
from noctule.plugin.settings import Setting, duration

USUAL_THRESHOLD = HOUR


def _threshold(value: Any) -> float | None:
    """`off` lets one campaign grid hold rigid runs and runs with feedback."""
    if value is False or str(value).strip().lower() == "off":
        return None
    return USUAL_THRESHOLD if value is True else duration(value)


# fmt: off
FEEDBACK: Setting[float | None] = Setting(
    "feedback", _threshold, None,
    "Users wait for their jobs. A pause this long ends a session; 60m is usual.", "THRESHOLD",
    serve=False)
SESSIONS: Setting[Path | None] = Setting(
    "sessions", Path, None, "Replay with feedback, from this saved session graph.", "FILE",
    path=True, serve=False)
# fmt: on
