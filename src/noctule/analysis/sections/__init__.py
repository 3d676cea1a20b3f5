"""What features add to `noctule report`: one module each, found by its presence here.

A module defines `add_section(page, runs, window)`. It gets every run of the report, and adds
nothing unless some run has its figures or tables. `window` is the measured `(start, end)`, or None
for whole runs. Modules are called in the order of their names.
"""

from collections.abc import Sequence
from importlib import import_module
from pkgutil import iter_modules

from noctule.analysis.page import Page
from noctule.analysis.results import Results
from noctule.metrics.schedule import Window


def add_sections(page: Page, runs: Sequence[Results], window: Window | None) -> None:
    for name in sorted(module.name for module in iter_modules(__path__)):
        if not name.startswith("_"):
            import_module(f"{__name__}.{name}").add_section(page, runs, window)
