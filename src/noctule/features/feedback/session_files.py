"""The session graph as JSON, which names jobs by their ids in a workload."""

from collections import Counter
from collections.abc import Sequence
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Annotated, Literal

from msgspec import DecodeError, Meta, Struct, field, json

from noctule.features.feedback.graph import Session, SessionGraph
from noctule.formats.files import read_json_text
from noctule.formats.writing import whole_file
from noctule.model.errors import InputError
from noctule.model.workload import JobSpec

SIGNATURE = rb'\{"noctule_sessions": '


class _Session(Struct, forbid_unknown_fields=True):
    id: int | str
    jobs: Annotated[list[str | int], Meta(min_length=1)]
    user: str | None = None
    after: list[int | str] = field(default_factory=list)
    think: list[Annotated[float, Meta(ge=0, le=1e15)]] = field(default_factory=list)


class _File(Struct):
    noctule_sessions: Literal[1]
    sessions: list[_Session]


def write_sessions(
    graph: SessionGraph, jobs: Sequence[JobSpec], path: Path, *, overwrite: bool = False
) -> None:
    """Write one session on each line."""
    _positions(jobs, path)
    lines = (
        json.encode(
            _Session(n, [jobs[at].id for at in s.jobs], jobs[s.jobs[0]].user, [*s.after], s.think)
        )
        for n, s in enumerate(graph)
    )
    with whole_file(path, SIGNATURE, overwrite=overwrite) as draft:
        draft.write_bytes(b'{"noctule_sessions": 1, "sessions": [\n%b\n]}\n' % b",\n".join(lines))


def read_sessions(path: Path, jobs: Sequence[JobSpec]) -> SessionGraph:
    """The graph in a file, checked against the jobs that it is to be replayed with."""
    try:
        sessions = json.decode(read_json_text(path), type=_File).sessions
    except (DecodeError, RecursionError) as error:
        raise InputError(
            f"{path}: not a file of sessions ({error}); write one with noctule workload sessions."
        ) from None
    positions = _positions(jobs, path)
    numbers = {session.id: number for number, session in enumerate(sessions)}
    graph: SessionGraph = []
    placed: set[str] = set()
    for number, session in enumerate(sessions):
        place = f"{path}, session {session.id!r}"
        if numbers[session.id] != number:
            raise InputError(f"{place}: the id is used twice; give each session its own.")
        if len(session.after) != len(session.think):
            raise InputError(f'{place}: "after" and "think" differ in length; give one time each.')
        if unknown := [earlier for earlier in session.after if earlier not in numbers]:
            raise InputError(f'{place}: there is no session {unknown[0]!r}; correct "after".')
        for job in map(str, session.jobs):
            if job not in positions:
                raise InputError(
                    f"{place}: the workload has no job {job!r}; use the workload, and the "
                    "selection, that the sessions were made from."
                )
            if job in placed:
                raise InputError(f"{place}: job {job!r} is listed twice; keep it in one session.")
            placed.add(job)
        members = sorted(positions[str(job)] for job in session.jobs)
        graph.append(Session(members, [numbers[each] for each in session.after], session.think))
    try:
        TopologicalSorter({number: each.after for number, each in enumerate(graph)}).prepare()
    except CycleError as error:
        cycle = " -> ".join(str(sessions[number].id) for number in error.args[1][:20])
        raise InputError(
            f"{path}: sessions wait for each other ({cycle}); remove a link."
        ) from None
    return graph


def _positions(jobs: Sequence[JobSpec], path: Path) -> dict[str, int]:
    positions = {job.id: at for at, job in enumerate(jobs)}
    if len(positions) < len(jobs):
        [(repeated, _)] = Counter(job.id for job in jobs).most_common(1)
        raise InputError(f"{path}: several jobs have the id {repeated!r}; give each job its own.")
    return positions
