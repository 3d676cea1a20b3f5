"""The three ways in which a run goes wrong. The command line prints each without a traceback."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager


class NoctuleError(Exception):
    """Base of every error that Noctule raises on purpose."""


class InputError(NoctuleError, ValueError):
    """A file or a setting is wrong. The message names the file, the place and the cure."""


class DecisionError(NoctuleError):
    """A scheduler asked for something impossible. Raised in the scheduler's own line."""


class SimulationError(NoctuleError):
    """The run could not reach its end: jobs were left behind, or the simulator died."""


@contextmanager
def as_input_error(place: object = "") -> Iterator[None]:
    """Parsers and the mathematics refuse a value with `ValueError`; here it is the user's."""
    try:
        yield
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"{place}{': ' if place else ''}{error}.") from None


def first_few(names: Sequence[str]) -> str:
    """For a message that counts many jobs and names some.

    >>> first_few("ab"), first_few("abcdef")
    ('a, b', 'a, b, c, d, e, ...')
    """
    return ", ".join(names[:5]) + ", ..." * (len(names) > 5)
