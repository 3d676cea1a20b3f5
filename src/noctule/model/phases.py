"""The phases that a job's program yields, one after the other."""

from collections.abc import Iterator
from typing import TypeAlias

from msgspec import Struct

from noctule.model.profiles import Composed, Profile


class Work(Struct):
    """Seconds of computation at full speed."""

    seconds: float


class Transfer(Struct):
    """Bytes that the whole job moves to or from the PFS, and waits for.

    `kind` tells the job's own I/O ("transfer") from a "checkpoint" or a "recovery".
    """

    volume: float
    write: bool = True
    kind: str = "transfer"


class Pause(Struct):
    """A fixed time without progress: a "checkpoint" or a "recovery"."""

    seconds: float
    kind: str


Phase: TypeAlias = Work | Transfer | Pause
Program: TypeAlias = Iterator[Phase]


def return_code(profile: Profile) -> int:
    """The code with which a profile ends if it runs to its end."""
    if isinstance(profile, Composed):
        return next(filter(None, map(return_code, profile.steps)), profile.ret)
    return profile.ret
