"""Turning a job's Batsim profile into a program: delays and flops are work, PFS steps transfers."""

from collections.abc import Iterator, Sequence
from random import Random
from typing import NamedTuple, TypeAlias

from noctule.core.agent import Launch
from noctule.core.cluster import Cluster
from noctule.model.errors import InputError
from noctule.model.job import spec_of
from noctule.model.phases import Phase, Program, Transfer, Work, return_code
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
from noctule.model.seeds import stream_seed
from noctule.model.workload import JobSpec

_Step: TypeAlias = Composed | tuple[float, bool | None]
"""A sequence, (seconds, None), or (bytes, whether they are written)."""


class Totals(NamedTuple):
    """What a program adds up to: seconds of work, bytes, and the number of transfers."""

    work: float = 0.0
    read: float = 0.0
    written: float = 0.0
    transfers: int = 0


def program_of(
    profile: Profile,
    size: int,
    speeds: Sequence[float] = (1e9,),
    noise: float = 0.0,
    seed: int = 0,
) -> Program:
    """The phases of a profile on `size` nodes, made one at a time.

    `speeds` has the flops per second of each node, or one value for all. A step that both reads
    and writes reads first. A step with a return code is the last, as in Batsim. Each phase is
    multiplied by a fresh uniform draw in [1 - noise, 1 + noise], but for the first, which sets a
    periodic job's offset.
    """
    return _Cursor(profile, size, speeds, noise, seed)


class _Cursor(Iterator[Phase]):
    """For each sequence that it is in, outermost first: the steps, and the turns left in them."""

    def __init__(
        self, profile: Profile, size: int, speeds: Sequence[float], noise: float, seed: int
    ) -> None:
        self._size, self._speeds = size, speeds
        self._random = Random(seed) if noise else None
        self._noise, self._factor = noise, 1.0
        self._path: list[tuple[list[_Step], Iterator[int]]] = []
        self._enter(Composed((profile,)))

    def __next__(self) -> Phase:
        while self._path:
            steps, turns = self._path[-1]
            if (turn := next(turns, None)) is None:
                self._path.pop()
            elif isinstance(step := steps[turn % len(steps)], Composed):
                self._enter(step)
            else:
                amount, write = step[0] * self._factor, step[1]
                if self._random:
                    self._factor = 1.0 - self._noise + 2.0 * self._noise * self._random.random()
                return Work(amount) if write is None else Transfer(amount, write)
        raise StopIteration

    def _enter(self, sequence: Composed) -> None:
        steps: list[_Step] = []
        rounds, size = sequence.repeat, self._size
        for step in sequence.steps:
            if isinstance(step, Composed):
                steps.append(step)
            elif isinstance(step, Pfs):
                both = (step.bytes_to_read * size, False), (step.bytes_to_write * size, True)
                steps += [pair for pair in both if pair[0]]
            else:
                steps.append((_seconds(step, size, self._speeds), None))
            if return_code(step):
                rounds = min(rounds, 1)
                break
        self._path.append((steps, iter(range(len(steps) * rounds))))


def totals_of(profile: Profile, size: int, speeds: Sequence[float] = (1e9,)) -> Totals:
    """Add up a profile without unrolling it. Raises InputError if it cannot become a program."""
    return _totals(profile, size, speeds, {})[0]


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
        rounds = 1 if stops else profile.repeat
        totals = Totals(*(sum(column) * rounds for column in zip(*parts, strict=True)))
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


def job_program(spec: JobSpec, profile: Profile, speeds: Sequence[float], seed: int) -> Program:
    """The phases of a job under the run's seed: the same each time, noise included."""
    if noise := spec.extra and spec.extra.get("phase_noise"):
        stream = stream_seed(seed, f"phases {spec.workload} {spec.id}")
        return program_of(profile, spec.size, speeds, noise, stream)
    return program_of(profile, spec.size, speeds)


def own_program(cluster: Cluster, launch: Launch) -> Program:
    """The phases of a launch's profile on its nodes. InputError if it cannot be a program."""
    speeds = [1e9]
    if not isinstance(launch.profile, Delay):
        speeds = [cluster.platform.hosts[node].speed for node in launch.nodes]
    return job_program(spec_of(launch.job), launch.profile, speeds, cluster.seed)
