"""Batsim's external events, by which nodes become unavailable and available."""

from pathlib import Path
from typing import Any

from noctule.lazy import Late
from noctule.plugin.assembly import Stage
from noctule.plugin.feature import Feature
from noctule.plugin.settings import Setting


def _files(value: Any) -> list[Path] | None:
    return list(map(Path, value if isinstance(value, list | tuple) else [value])) or None


# fmt: off
EVENTS: Setting[list[Path] | None] = Setting(
    "events", _files, None,
    "Batsim's external events, by which nodes become unavailable and available.", "FILE",
    path=True, serve=False)
# fmt: on

FEATURE = Feature(
    "External events", [EVENTS], install={Stage.FAILURES: Late(f"{__name__}.setup", "install")}
)
