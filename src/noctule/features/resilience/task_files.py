"""Applications made of tasks: a graph in WfCommons JSON (WfFormat), or a chain as a table."""

from graphlib import CycleError, TopologicalSorter
from math import ceil
from pathlib import Path
from typing import Annotated, NamedTuple

import msgspec

from noctule.formats.files import read_json_text
from noctule.formats.tables import read_table
from noctule.model.errors import InputError

_Amount = Annotated[float, msgspec.Meta(ge=0, le=1e12)]


class TaskGraph(NamedTuple):
    """Seconds, parents and processors of each task, in the order of the file."""

    lengths: list[float]
    parents: list[list[int]]
    sizes: list[int]


class TaskChain(NamedTuple):
    """Seconds for each task, for its checkpoint and for a recovery from it."""

    lengths: list[float]
    checkpoints: list[float]
    recoveries: list[float]


class _Task(msgspec.Struct, rename="camel", gc=False):
    name: str = ""
    id: str = ""
    parents: tuple[str, ...] = ()
    children: tuple[str, ...] = ()
    runtime_in_seconds: _Amount | None = None
    core_count: _Amount | None = None
    runtime: _Amount | None = None  # up to version 1.3
    cores: _Amount | None = None  # up to version 1.4


class _Tasks(msgspec.Struct):
    tasks: list[_Task] = []


class _Workflow(_Tasks):
    jobs: list[_Task] = []  # up to version 1.2
    specification: _Tasks | None = None  # from version 1.5
    execution: _Tasks | None = None


class _Instance(msgspec.Struct):
    workflow: _Workflow


def read_workflow(path: str | Path) -> TaskGraph:
    """Read any version of WfFormat. A task takes its number of cores, rounded up, as processors."""
    try:
        workflow = msgspec.json.decode(read_json_text(path), type=_Instance).workflow
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"{path}: not a WfCommons workflow ({error}); check the file.") from None
    if workflow.specification:
        tasks = workflow.specification.tasks
        keys = [task.id for task in tasks]
        runs = {task.id: task for task in (workflow.execution or _Tasks()).tasks}
    else:
        tasks = workflow.tasks or workflow.jobs
        keys = [task.name for task in tasks]
        runs = dict(zip(keys, tasks, strict=True))
    if not tasks:
        raise InputError(f"{path}: the workflow has no task; list them in workflow.specification.")

    graph = TaskGraph([], _parents(path, keys, tasks), [])
    for key in keys:
        run = runs.get(key, _Task())
        length = run.runtime if run.runtime_in_seconds is None else run.runtime_in_seconds
        if length is None:
            raise InputError(
                f"{path}: task {key!r} has no run time; give it runtimeInSeconds in "
                "workflow.execution.tasks."
            )
        graph.lengths.append(length)
        graph.sizes.append(ceil(run.core_count or run.cores or 1))
    return graph


def _parents(path: str | Path, keys: list[str], tasks: list[_Task]) -> list[list[int]]:
    """An edge may be stated by either of its ends."""
    places: dict[str, int] = {}
    for place, key in enumerate(keys):
        if places.setdefault(key, place) != place:
            raise InputError(f"{path}: two tasks are called {key!r}; rename one.")
    parents: dict[int, set[int]] = {place: set() for place in range(len(keys))}
    for key, task in zip(keys, tasks, strict=True):
        for other in task.parents + task.children:
            if other not in places:
                raise InputError(
                    f"{path}: task {key!r} is linked to {other!r}, which is not a task; "
                    "add it or remove the link."
                )
        parents[places[key]].update(places[parent] for parent in task.parents)
        for child in task.children:
            parents[places[child]].add(places[key])
    try:
        TopologicalSorter(parents).prepare()
    except CycleError as error:
        cycle = " -> ".join(keys[place] for place in error.args[1][:10])
        raise InputError(f"{path}: tasks depend on each other ({cycle}); remove a link.") from None
    return [sorted(places) for places in parents.values()]


def read_chain(path: str | Path) -> TaskChain:
    """Read `length,checkpoint,recovery` for each task. A recovery defaults to its checkpoint."""
    table = read_table(
        path,
        {"length": ["duration", "runtime", "work", "time"], "checkpoint": ["checkpoint cost"]},
        {"recovery": ["recovery cost", "restart"]},
        headerless=["length", "checkpoint", "recovery"],
    )
    chain = TaskChain([], [], [])
    for row in table:
        columns = "length", "checkpoint", "recovery" if row.text("recovery") else "checkpoint"
        for column, values in zip(columns, chain, strict=True):
            values.append(row.duration(column))
            if values[-1] < 0 or chain.lengths[-1] == 0:
                raise row.error(column, "is not a positive time; give seconds, or 90m")
    if not chain.lengths:
        raise InputError(f"{path}: has no task; give one row of length,checkpoint for each.")
    return chain
