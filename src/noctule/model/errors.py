"""The three ways in which a run goes wrong. The command line prints each without a traceback."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

_LONGEST_MESSAGE = 5000
"""Room for the last words of a Batsim that died."""


def shortened(message: str) -> str:
    """Cut the middle out of a huge name or cell. The place comes before it and the cure after.

    >>> len(shortened(f"a.csv: {'x' * 10**6} is no number; correct it."))
    196
    """
    if len(message) > _LONGEST_MESSAGE:
        message = f"{message[:500]}[...]{message[-400:]}"
    return re.sub(r"\S{300,}", lambda word: f"{word[0][:100]}[...]{word[0][-58:]}", message)


class NoctuleError(Exception):
    """Base of every error that Noctule raises on purpose."""

    def __init__(self, *arguments: object) -> None:
        super().__init__(*(shortened(a) if isinstance(a, str) else a for a in arguments))


class InputError(NoctuleError, ValueError):
    """A file or a setting is wrong. The message names the file, the place and the cure."""


class NoEffectError(InputError):
    """These settings cannot affect this run. A campaign makes the run without them."""

    def __init__(self, message: str, *names: str) -> None:
        super().__init__(message)
        self.names = names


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
    return ", ".join(map(shortened, names[:5])) + ", ..." * (len(names) > 5)
