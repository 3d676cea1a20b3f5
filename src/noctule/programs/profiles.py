"""Turning a job's Batsim profile into a program: delays and flops are work, PFS steps transfers."""

from collections.abc import Iterator, Sequence
from random import Random
from typing import NamedTuple

from noctule.model.errors import InputError
from noctule.model.phases import Program, Transfer, Work
from noctule.model.profiles import (
    Composed,
    Delay,
    Foreign,
    Homogeneous,
    HomogeneousTotal,
    Parallel,
    Pfs,
    Profile,
    Staging,
)


class Totals(NamedTuple):
    """What a program adds up to: seconds of work, bytes, and the number of transfers."""

    work: float = 0.0
    read: float = 0.0
    written: float = 0.0
    transfers: int = 0


def program_of(profile: Profile, size: int, speeds: Sequence[float] = (1e9,)) -> Program:
    """The phases of a profile on `size` nodes, made one at a time.

    `speeds` has the flops per second of each node, or one value for all. A step that both reads
    and writes reads first. A step with a return code is the last, as in Batsim.
    """
    for step in _steps(profile):
        if isinstance(step, Pfs):
            if step.bytes_to_read:
                yield Transfer(step.bytes_to_read * size, write=False)
            if step.bytes_to_write:
                yield Transfer(step.bytes_to_write * size)
        else:
            yield Work(_seconds(step, size, speeds))
        if step.ret:
            return


def with_noise(program: Program, noise: float, seed: int) -> Program:
    """Multiply each phase by a fresh uniform draw in [1 - noise, 1 + noise].

    The first phase, which sets a periodic job's offset, is left alone.
    """
    draw = Random(seed).random
    factor = 1.0
    for phase in program:
        if isinstance(phase, Transfer):
            phase.volume *= factor
        else:
            phase.seconds *= factor
        yield phase
        factor = 1.0 + noise * (2.0 * draw() - 1.0)


def totals_of(profile: Profile, size: int, speeds: Sequence[float] = (1e9,)) -> Totals:
    """Add up a profile without unrolling it. Raises InputError if it cannot become a program."""
    return _totals(profile, size, speeds, {})[0]


def _steps(profile: Profile) -> Iterator[Profile]:
    if not isinstance(profile, Composed):
        yield profile
        return
    for _ in range(profile.repeat):
        for step in profile.steps:
            if isinstance(step, Composed):
                yield from _steps(step)
                if step.ret:
                    yield Delay(0.0, step.ret)
            else:
                yield step


def _totals(
    profile: Profile, size: int, speeds: Sequence[float], seen: dict[int, tuple[Totals, bool]]
) -> tuple[Totals, bool]:
    """The totals, and whether a return code stops the job there."""
    if isinstance(profile, Pfs):
        read, written = profile.bytes_to_read * size, profile.bytes_to_write * size
        return Totals(0.0, read, written, bool(read) + bool(written)), bool(profile.ret)
    if not isinstance(profile, Composed):
        return Totals(_seconds(profile, size, speeds)), bool(profile.ret)
    if id(profile) not in seen:
        parts, stops = [Totals()], False
        for step in profile.steps:
            part, stops = _totals(step, size, speeds, seen)
            parts.append(part)
            if stops:
                break
        repeat = 1 if stops else profile.repeat
        totals = Totals(*(sum(column) * repeat for column in zip(*parts, strict=True)))
        seen[id(profile)] = totals, stops or bool(profile.ret)
    return seen[id(profile)]


def _seconds(step: Profile, size: int, speeds: Sequence[float]) -> float:
    if isinstance(step, Delay):
        return step.seconds
    if isinstance(step, Homogeneous | HomogeneousTotal) and (not step.com or size == 1):
        return step.cpu / (1 if isinstance(step, Homogeneous) else size) / min(speeds)
    if isinstance(step, Parallel) and (not any(step.com) or size == 1):
        return max(flops / speeds[i % len(speeds)] for i, flops in enumerate(step.cpu))
    if isinstance(step, Staging):
        fault = "stages data between two stores"
    elif isinstance(step, Foreign):
        fault = f"is of the type {step.kind}"
    else:
        fault = "sends messages between nodes"
    raise InputError(
        f"a step {fault}, and a program has only work and PFS transfers; "
        "replace that step with a delay"
    )
