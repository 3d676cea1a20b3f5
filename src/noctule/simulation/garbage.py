"""How often Python looks for garbage while jobs are read and run."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_OBJECTS_BETWEEN_COLLECTIONS = 1_000_000


@contextmanager
def rare_collections(jobs: int = 0) -> Iterator[None]:
    """A run builds many objects and frees few: collecting at Python's pace costs a fifth of it.

    Only the outermost block restores that pace, or each end of a block would collect.
    """
    thresholds, was_enabled = gc.get_threshold(), gc.isenabled()
    rare = _OBJECTS_BETWEEN_COLLECTIONS + 8 * jobs  # a job is no garbage
    gc.set_threshold(max(rare, thresholds[0]), 10, 100)
    gc.enable()
    try:
        yield
    finally:
        if not was_enabled:
            gc.disable()
        if thresholds[0] < _OBJECTS_BETWEEN_COLLECTIONS:
            gc.set_threshold(*thresholds)
