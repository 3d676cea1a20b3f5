"""What features add to `noctule report`: one module each, found by its presence here.

A module defines `add_section(page, runs, window)`. It gets every run of the report, and adds
nothing unless some run has its figures or tables. `window` is the measured `(start, end)`, or None
for whole runs. Modules are called in the order of their names.
"""

from collections.abc import Sequence
from importlib import import_module

from noctule.charts.page import Page
from noctule.charts.results import Results
from noctule.metrics.schedule import Window

_MODULES = (
    *(f"features.{name}.section" for name in ("energy", "feedback", "harvest", "io")),
    "analysis.recorded_waits",
    *(f"features.{name}.section" for name in ("requests", "resilience")),
)


def add_sections(page: Page, runs: Sequence[Results], window: Window | None) -> None:
    for name in _MODULES:
        import_module(f"noctule.{name}").add_section(page, runs, window)
