"""An independent copy of a run's live state, which shares all that can no longer change.

`pickle` walks the state, since it copies bound methods with their objects and asks about each
object on the way. No byte leaves this module.
"""

from collections.abc import Iterable, Mapping
from dis import get_instructions
from enum import Enum
from io import BytesIO
from pathlib import PurePath
from pickle import HIGHEST_PROTOCOL, Pickler, PicklingError, Unpickler
from types import FunctionType, GeneratorType, MappingProxyType, ModuleType
from typing import Any, TypeVar, get_args

from noctule.core.agent import Agent
from noctule.core.cluster import Cluster
from noctule.core.policy import Policy
from noctule.model.errors import SimulationError
from noctule.model.job import FINAL_STATES, Attempt, Job
from noctule.model.nodeset import NodeSet
from noctule.model.platform import Host, Link, Platform
from noctule.model.profiles import Profile
from noctule.model.record import Record, Span
from noctule.model.series import Series
from noctule.model.workload import JobSpec, Workload

T = TypeVar("T")
_SCALARS = frozenset({bool, int, float, str, bytes, type(None)})
_CONSTANT = (
    *(type, Enum, ModuleType, PurePath, MappingProxyType),
    *(JobSpec, Workload, Platform, Host, Link, NodeSet, Span, Series, *get_args(Profile)),
)
_FLAT = _SCALARS | {JobSpec, Span, NodeSet}
_RUN_STATE = (Cluster, Job, Attempt, Policy, Agent)
_LONG = 64


def copy_state(
    state: T,
    cluster: Cluster,
    *,
    shared: Iterable[object] = (),
    replaced: Mapping[int, object] = MappingProxyType({}),
) -> T:
    """Copy `state`, which holds `cluster`.

    Args:
        shared: Further objects that never change.
        replaced: The id of an object -> what the copy has in its place, itself copied.

    Raises:
        SimulationError: Something cannot be copied, and the message names it.
    """
    record = cluster.record
    history = {id(rows): rows.copy() for rows in _history(record)}
    live = [*cluster.queue, *cluster.held, *(attempt.job for attempt in cluster.running)]
    tasks = [at for at, task in enumerate(record.tasks) if task.job.attempts]
    file = BytesIO()
    packer = _Packer(file, history | {id(each): each for each in shared}, replaced)
    try:
        packer.dump((state, live, [record.tasks[at] for at in tasks]))
    except (TypeError, AttributeError, PicklingError) as error:
        raise _refusal(f"an object in it ({error})") from None
    file.seek(0)
    twin: T
    twin, live, running_tasks = _Unpacker(file, packer.kept).load()
    for job in live:
        history[id(record.jobs)][job.number] = job
    for at, task in zip(tasks, running_tasks, strict=True):
        history[id(record.tasks)][at] = task
    return twin


def _history(record: Record) -> list[list[Any]]:
    """Lists that only grow. Apart from live jobs and tasks, their entries never change."""
    return [record.jobs, record.tasks, record.spans, *(t.rows for t in record.tables.values())]


class _Packer(Pickler):
    def __init__(self, file: BytesIO, kept: dict[int, Any], replaced: Mapping[int, object]) -> None:
        super().__init__(file, HIGHEST_PROTOCOL)
        self.kept, self._replaced = kept, replaced
        """The id of an object -> what stands for it in the copy, without being walked."""
        self._seen: list[object] = []  # keeps their ids from being used again

    def persistent_id(self, value: Any) -> int | None:
        if (kind := type(value)) in _SCALARS or kind is tuple or kind is dict:
            return None
        if (key := id(value)) not in self.kept:
            if kind is list:
                if len(value) < _LONG or not _FLAT.issuperset(map(type, value)):
                    return None
                self.kept[key] = value.copy()
            elif _never_changes(value):
                self.kept[key] = value
            else:
                return None
            self._seen.append(value)
        return key

    def reducer_override(self, value: Any) -> Any:
        if id(value) in self._replaced:
            return _same, (self._replaced[id(value)],)
        if type(value) is GeneratorType:
            raise _refusal(f"the generator {value.__qualname__}")
        return NotImplemented


class _Unpacker(Unpickler):
    def __init__(self, file: BytesIO, kept: dict[int, Any]) -> None:
        super().__init__(file)
        self._kept = kept

    def persistent_load(self, key: Any) -> Any:
        return self._kept[key]


def _never_changes(value: object) -> bool:
    if type(value) is Attempt:
        value = value.job
    if type(value) is Job:
        return value.state in FINAL_STATES
    if type(value) is FunctionType:
        _check_function(value)
        return True
    return type(value) is object or isinstance(value, _CONSTANT)


def _check_function(function: FunctionType) -> None:
    """Both copies would call this one function, so it must hold on to nothing that changes."""
    held = [cell.cell_contents for cell in function.__closure__ or ()]
    held += [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
    code = function.__code__
    rebinds = function.__closure__ and any(
        step.opname == "STORE_DEREF" and step.argval in code.co_freevars
        for step in get_instructions(code)
    )
    named = (function.__globals__.get(name) for name in code.co_names)
    if (
        rebinds
        or not all(_is_constant(each) for each in held if each is not function)
        or any(isinstance(each, _RUN_STATE) for each in named)
    ):
        place = f"{code.co_filename}, line {code.co_firstlineno}"
        raise _refusal(f"the function {function.__qualname__} ({place}), which holds on to state")


def _is_constant(value: object) -> bool:
    if isinstance(value, tuple | frozenset):
        return all(map(_is_constant, value))
    return type(value) in _SCALARS or _never_changes(value)


def _refusal(what: str) -> SimulationError:
    return SimulationError(
        f"cannot copy the run because of {what}. Keep state in attributes, and give timers a "
        "method or a functools.partial of one."
    )


def _same(value: T) -> T:
    return value
