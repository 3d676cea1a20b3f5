"""How often Python looks for garbage while jobs are read and run."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_OBJECTS_BETWEEN_COLLECTIONS = 1_000_000


@contextmanager
def rare_collections(jobs: int = 0) -> Iterator[None]:
    """A run builds many objects and frees few: collecting at Python's pace costs a fifth of it."""
    thresholds, was_enabled = gc.get_threshold(), gc.isenabled()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS + 8 * jobs, 10, 100)  # a job is no garbage
    gc.enable()
    try:
        yield
    finally:
        if not was_enabled:
            gc.disable()
        gc.set_threshold(*thresholds)
