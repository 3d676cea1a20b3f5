"""Each module here declares one `FEATURE`. Every run imports them all, so they import late."""

from functools import cache
from importlib import import_module
from os import listdir

from noctule.simulation.assembly import Feature


@cache
def features() -> list[Feature]:
    """In the order in which they are installed."""
    names = sorted(name[:-3] for name in listdir(__path__[0]) if name.endswith(".py"))
    found = [import_module(f"{__name__}.{name}").FEATURE for name in names if name[0] != "_"]
    return sorted(found, key=lambda feature: feature.stage)
