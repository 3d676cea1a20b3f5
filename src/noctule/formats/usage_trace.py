"""The files of a `usage_trace` profile: an index, whose line r names the file of rank r."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from noctule.formats.files import read_text
from noctule.model.errors import InputError, first_few
from noctule.model.profiles import Composed, Profile, Usage, UsageTrace

PLACES = "smpi_ranks_to_hosts_mapping"
"""The field of a job that says on which of its hosts each rank runs."""
MAX_TRACE_BYTES = 128 * 2**20

Ranks = tuple[tuple[Usage, ...], ...]


class TraceReader:
    """Reads each file once, however many profiles and ranks name it."""

    def __init__(self) -> None:
        self._indices: dict[str, Ranks] = {}
        self._files: dict[str, Mapping[str, tuple[Usage, ...]]] = {}
        self._cut_short: list[str] = []
        self._idle: list[str] = []

    def ranks(self, index: str) -> Ranks:
        if index not in self._indices:
            ranks = []
            for rank, name in enumerate(read_text(index, 2**24).splitlines() or [""]):
                if not name.strip():
                    raise InputError(
                        f"{index}, line {rank + 1}: it is blank, and Batsim hangs on that; "
                        "name one file on each line."
                    )
                path = f"{os.path.dirname(index)}/{name.rstrip()}"
                if path not in self._files:
                    self._files[path] = self._read(path)
                ranks.append(self._files[path].get(str(rank), ()))
                if not ranks[-1]:
                    self._idle.append(f"rank {rank} in {name.rstrip()}")
            self._indices[index] = tuple(ranks)
        return self._indices[index]

    @property
    def paths(self) -> list[str]:
        return [*self._indices, *self._files]

    def notes(self) -> list[str]:
        """What Batsim passes over in silence."""
        cases = {
            "A last line with no line end is skipped, as by Batsim,": self._cut_short,
            "No line bears the rank's number, so it does no work,": self._idle,
        }
        return [
            f"{what} in {len(found)} of the usage traces ({first_few(found)})."
            for what, found in cases.items()
            if found
        ]

    def _read(self, path: str) -> dict[str, tuple[Usage, ...]]:
        *lines, last = read_text(path, MAX_TRACE_BYTES).split("\n")
        if last.partition("#")[0].strip():
            self._cut_short.append(os.path.basename(path))
        by_rank: dict[str, list[Usage]] = {}
        for number, line in enumerate(lines, 1):
            words = line.split()
            if not words or words[0].startswith("#"):
                continue
            if (usage := _usage(words)) is None:
                raise InputError(
                    f"{path}, line {number}: {line.strip()[:60]!r} is not understood; write the "
                    "rank, m_usage, a share from 0 to 1 and the flops, as in 0 m_usage 0.5 1e9."
                )
            by_rank.setdefault(words[0], []).append(usage)
        return {rank: tuple(usages) for rank, usages in by_rank.items()}


def _usage(words: list[str]) -> Usage | None:
    try:
        share, flops = map(float, words[2:4])
    except ValueError:
        return None
    fits = words[1] == "m_usage" and 0 <= share <= 1 and 0 <= flops <= 1e50
    return Usage(share, flops) if fits else None


def with_places(profile: Profile, places: Any, size: int) -> Profile:
    """The profile of a job of `size` hosts whose field `PLACES` holds `places`."""
    done: dict[int, Profile] = {}

    def place(step: Profile) -> Profile:
        if id(step) in done:
            return done[id(step)]
        placed = step
        if isinstance(step, Composed):
            placed = replace(step, steps=tuple(map(place, step.steps)))
        elif isinstance(step, UsageTrace):
            whole = isinstance(places, list) and len(places) == len(step.ranks)
            if not whole or not all(type(each) is int and 0 <= each < size for each in places):
                raise InputError(
                    f'"{PLACES}" does not fit the trace; list a number from 0 to {size - 1} for '
                    f"each of its {len(step.ranks)} ranks."
                )
            placed = replace(step, places=tuple(places))
        done[id(step)] = placed
        return placed

    return place(profile)
