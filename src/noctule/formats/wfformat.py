"""Workflows in WfCommons JSON (WfFormat), of any version: as a graph, and as dependent jobs."""

import re
from collections import Counter
from math import ceil, inf
from pathlib import Path
from typing import Annotated, NamedTuple

import msgspec

from noctule.formats.files import as_json_text, read_text
from noctule.model import tasks as fields
from noctule.model.errors import InputError
from noctule.model.graphs import Cycle, children_first
from noctule.model.profiles import Busy
from noctule.model.workload import JobSpec, Ties, Workload

_Amount = Annotated[float, msgspec.Meta(ge=0, le=1e12)]
_Bytes = Annotated[float, msgspec.Meta(ge=0, le=1e18)]
_UNFIT = re.compile(r"[\s,;!]")
"""In an id, these would split a list of parents, or Batsim's name for the job."""


class TaskGraph(NamedTuple):
    """Seconds, parents and processors of each task, in the order of the file."""

    lengths: list[float]
    parents: list[list[int]]
    sizes: list[int]


class _File(msgspec.Struct, rename="camel", gc=False):
    id: str = ""
    size_in_bytes: _Bytes | None = None
    name: str = ""  # up to version 1.4
    link: str = ""  # up to version 1.4


class _Task(msgspec.Struct, rename="camel", gc=False):
    name: str = ""
    id: str = ""
    parents: tuple[str, ...] = ()
    children: tuple[str, ...] = ()
    input_files: tuple[str, ...] = ()
    output_files: tuple[str, ...] = ()
    runtime_in_seconds: _Amount | None = None
    core_count: _Amount | None = None
    memory_in_bytes: _Bytes | None = None
    runtime: _Amount | None = None  # up to version 1.3
    cores: _Amount | None = None  # up to version 1.4
    files: tuple[_File, ...] = ()  # up to version 1.4


class _Tasks(msgspec.Struct):
    tasks: list[_Task] = []
    files: list[_File] = []


class _Workflow(_Tasks):
    jobs: list[_Task] = []  # up to version 1.2
    specification: _Tasks | None = None  # from version 1.5
    execution: _Tasks | None = None


class _Instance(msgspec.Struct):
    workflow: _Workflow


class _Read(NamedTuple):
    """`tasks` has each task's links and files, and `runs` what was measured of it."""

    keys: list[str]
    tasks: list[_Task]
    runs: list[_Task]
    lengths: list[float]
    parents: list[list[int]]
    files: list[_File]


def read_workflow(path: str | Path) -> TaskGraph:
    """Read any version of WfFormat. A task takes its number of cores, rounded up, as processors."""
    read = _read(path, read_text(path))
    sizes = [ceil(run.core_count or run.cores or 1) for run in read.runs]
    return TaskGraph(read.lengths, read.parents, sizes)


def read_tasks(path: Path, text: str) -> Workload:
    """Each task is a job of one node with no limit, submitted at time 0."""
    read, name = _read(path, text), re.sub(r"(?i)(\.json)?(\.gz)?$", "", path.name)
    ids = read.keys
    if _UNFIT.search("".join(ids)):
        ids = [_UNFIT.sub("_", key) for key in ids]
        _places(path, ids)
    sizes = {file.id: file.size_in_bytes for file in read.files if file.size_in_bytes is not None}
    jobs = []
    for id, task, run, length, parents in zip(ids, *read[1:5], strict=True):
        cores = run.core_count or run.cores or 1.0
        extra: dict[str, float | str] = {fields.WORKFLOW: name, fields.CORES: cores}
        if run.memory_in_bytes:
            extra[fields.MEMORY] = run.memory_in_bytes
        if task.input_files or task.output_files or task.files:
            extra |= _volumes(task, sizes)
        job = JobSpec(id, 0.0, 1, inf, Busy(length), extra=extra)
        if parents:
            job.ties = Ties(0.0, tuple([ids[parent] for parent in parents]))
        jobs.append(job)
    renamed = sum(map(str.__ne__, ids, read.keys))
    changed = Counter({"space, comma, semicolon or ! in the id replaced by _": renamed})
    return Workload(jobs, name=path.name, changed=+changed)


def _volumes(task: _Task, sizes: dict[str, float]) -> dict[str, float | str]:
    """The bytes that it reads and writes, or else a file whose size is unknown."""
    volumes: dict[str, float | str] = {}
    ways = (fields.READ, task.input_files, "input"), (fields.WRITTEN, task.output_files, "output")
    for field, names, link in ways:
        files = [(name, sizes.get(name)) for name in dict.fromkeys(names)]
        files += [(f.id or f.name, f.size_in_bytes) for f in task.files if f.link.lower() == link]
        for name, size in files:
            if size is None:
                return {fields.UNSIZED: name or link}
        volumes[field] = sum(size or 0.0 for _, size in files)
    return volumes


def _read(path: str | Path, text: str) -> _Read:
    try:
        workflow = msgspec.json.decode(as_json_text(text, path), type=_Instance).workflow
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"{path}: not a WfCommons workflow ({error}); check the file.") from None
    if workflow.specification:
        tasks, measured = workflow.specification.tasks, (workflow.execution or _Tasks()).tasks
        keys, none = [task.id for task in tasks], _Task()
        places = _places(path, [run.id for run in measured])
        runs = [measured[places[key]] if key in places else none for key in keys]
    else:
        runs = tasks = workflow.tasks or workflow.jobs
        keys = [task.name for task in tasks]
    if not tasks:
        raise InputError(f"{path}: the workflow has no task; list them in workflow.specification.")
    if "" in keys:
        field = "id" if workflow.specification else "name"
        raise InputError(f"{path}: task number {keys.index('') + 1} has no {field}; give it one.")
    parents, lengths = _parents(path, keys, tasks), []
    for key, run in zip(keys, runs, strict=True):
        length = run.runtime if run.runtime_in_seconds is None else run.runtime_in_seconds
        if length is None:
            raise InputError(
                f"{path}: task {key!r} has no run time; give it runtimeInSeconds in "
                "workflow.execution.tasks."
            )
        lengths.append(length)
    return _Read(keys, tasks, runs, lengths, parents, (workflow.specification or workflow).files)


def _places(path: str | Path, keys: list[str]) -> dict[str, int]:
    places = dict(zip(keys, range(len(keys)), strict=True))
    if len(places) < len(keys):
        twice = next(key for place, key in enumerate(keys) if places[key] != place)
        raise InputError(f"{path}: two tasks are called {twice!r}; rename one.")
    return places


def _parents(path: str | Path, keys: list[str], tasks: list[_Task]) -> list[list[int]]:
    """An edge may be stated by either of its ends."""
    place_of = _places(path, keys).__getitem__
    found: list[set[int]] = [set() for _ in keys]
    for place, task in enumerate(tasks):
        try:
            found[place].update(map(place_of, task.parents))
            for child in task.children:
                found[place_of(child)].add(place)
        except KeyError as error:
            raise InputError(
                f"{path}: task {keys[place]!r} is linked to {error.args[0]!r}, which is not a "
                "task; add it or remove the link."
            ) from None
    parents = list(map(sorted, found))
    try:
        children_first(parents)
    except Cycle as error:
        cycle = " -> ".join(keys[place] for place in error.tasks[:10])
        raise InputError(f"{path}: tasks depend on each other ({cycle}); remove a link.") from None
    return parents
