"""Batsim's JSON descriptions of what a job does, in versions 4 and 5 and in older spellings."""

import os
import re
from collections.abc import Mapping
from itertools import zip_longest
from math import isqrt
from typing import Annotated, Any, Literal, TypeVar

from msgspec import Meta, Struct, ValidationError, convert, field, json

from noctule.formats.usage_trace import TraceReader
from noctule.model.errors import InputError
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
    UsageTrace,
)

MAX_DEPTH = 50
"""Composed profiles inside one another."""
MAX_STEPS = 10_000_000
"""Steps that one job runs, once every `repeat` is multiplied out."""
RESOLUTION = 1e-6
"""Seconds. Batsim 4 rounds registered jobs to this, and aborts on a delay or a limit of 0."""
UNTOLD = Foreign("untold", "{}")
"""The profile of a job that the simulator announced without saying what it does."""

EACH, SPREAD = "DefinedAmountsUsedForEachValue", "DefinedAmountsSpreadUniformly"
Amount = Annotated[float, Meta(ge=0, le=1e50)]
_Strategy = Literal["DefinedAmountsUsedForEachValue", "DefinedAmountsSpreadUniformly"]


class _Fields(Struct, kw_only=True, gc=False):
    ret: Annotated[int, Meta(ge=-(2**31), lt=2**31)] = 0


F = TypeVar("F", bound=_Fields)


class _Delay(_Fields):
    delay: Amount
    noctule_delay: Amount | None = None


class _Parallel(_Fields):
    type: str
    cpu: tuple[Amount, ...] = ()
    com: tuple[Amount, ...] = ()


class _Homogeneous(_Fields):
    cpu: Amount
    com: Amount
    generation_strategy: _Strategy = "DefinedAmountsUsedForEachValue"


class _Total(_Fields):
    cpu: Amount
    com: Amount


class _Pfs(_Fields):
    bytes_to_read: Amount | None = None
    bytes_to_write: Amount | None = None
    storage: str | None = None
    host: str = "pfs"  # the older name of `storage`
    generation_strategy: _Strategy = "DefinedAmountsUsedForEachValue"


class _Staging(_Fields):
    nb_bytes: Amount
    source: str = field(name="from")
    target: str = field(name="to")


class _Trace(_Fields):
    trace: str


class _Composed(_Fields):
    seq: Annotated[tuple[str | int, ...], Meta(min_length=1)]
    repeat: Annotated[int, Meta(ge=1)] | None = None
    nb: Annotated[int, Meta(ge=1)] = 1  # the older name of `repeat`


# fields: (type in Batsim 4, type in Batsim 5, older types)
_TYPES: dict[type[_Fields], tuple[str, ...]] = {
    _Delay: ("delay", "DelayProfile"),
    _Parallel: ("parallel", "ParallelTaskProfile", "msg_par"),
    _Homogeneous: ("parallel_homogeneous", "ParallelTaskHomogeneousProfile", "msg_par_hg"),
    _Total: ("parallel_homogeneous_total", "ParallelTaskHomogeneousProfile", "msg_par_hg_tot"),
    _Pfs: ("parallel_homogeneous_pfs", "ParallelTaskOnStorageHomogeneousProfile", "msg_par_hg_pfs"),
    _Staging: ("data_staging", "ParallelTaskDataStagingBetweenStoragesProfile"),
    _Composed: ("composed", "SequentialCompositionProfile"),
}
_FIELDS = {name.lower(): fields for fields, names in reversed(_TYPES.items()) for name in names}
_FOREIGN_VERSION = {"smpi": 4, "usage_trace": 4, "send": 4, "recv": 4, "TraceReplayProfile": 5}
_TRACE_KEYS = ("trace", "filename")
_UNSAFE = re.compile(r"[^\w .:+=#@~/\[\]-]|w(?=\d)")


def batsim_name(name: str) -> str:
    """A job's id or a profile's name with what makes Batsim abort spelt as in a URL.

    >>> batsim_name("42"), batsim_name("flow0"), batsim_name("7_[1,2]")
    ('42', 'flo%770', '7_[1%2C2]')
    """
    if name.isdecimal():
        return name
    return _UNSAFE.sub(lambda unsafe: "".join(f"%{b:02X}" for b in unsafe[0].encode()), name)


def explain(error: ValidationError) -> str:
    """What msgspec found wrong with a field, with the field's name first."""
    problem, _, place = str(error).partition(" - at `$.")
    problem = problem[0].lower() + problem[1:]
    return f"field `{place}: {problem}" if place else problem


class ProfileReader:
    """The profiles of one workload, each built from its description when it is first needed.

    Args:
        descriptions: Name -> JSON object. It may grow later, as profiles are registered.
        complete: If false, a profile that is missing, or misses a step, reads as `UNTOLD`.
        folder: Where the workload file lies; trace files are named from there.
    """

    def __init__(
        self, descriptions: Mapping[str, Any], *, complete: bool = True, folder: str | None = None
    ) -> None:
        self.descriptions = descriptions
        self._complete = complete
        self._folder = folder
        self.traces = TraceReader()
        self._delays: dict[str, Delay] = {}
        self._others: dict[tuple[str, int | None], Profile] = {}
        self._extent: dict[str, tuple[int, int]] = {}  # steps and depth of composed profiles

    def get(self, name: str, size: int | None, inside: tuple[str, ...] = ()) -> Profile:
        """The profile as a job of `size` nodes runs it; with None it is only checked."""
        profile = self._delays.get(name) or self._others.get((name, size))
        if profile is None:
            profile = self._build(name, size, inside)
            if type(profile) is Delay:
                self._delays[name] = profile
            elif profile is not UNTOLD:
                self._others[name, size] = profile
        return profile

    def check_unused(self) -> None:
        """Find the faults of profiles that no job has named, as Batsim does."""
        used = self._delays.keys() | {name for name, _ in self._others}
        for name in self.descriptions:
            if name not in used:
                self.get(name, None)

    def _build(self, name: str, size: int | None, inside: tuple[str, ...]) -> Profile:
        description = self.descriptions.get(name)
        # A converted log has a plain delay for each job, and the general way takes twice as long.
        if type(description) is dict and description.get("type") == "delay":
            seconds = description.get("delay", -1)
            if len(description) == 2 and type(seconds) in (float, int) and 0 <= seconds <= 1e50:
                return Delay(float(seconds))
        if description is None:
            if not self._complete:
                return UNTOLD
            user = f", a step of {inside[-1]!r}," if inside else ""
            raise InputError(f'profile {name!r}{user} is not defined; add it under "profiles".')
        kind = str(description.get("type")) if isinstance(description, dict) else "None"
        if kind in _FOREIGN_VERSION:
            if kind != "usage_trace" or self._folder is None or size is None:
                return self._foreign(kind, description)
            return self._usage_trace(name, description)
        layout = _FIELDS.get(kind.strip().lower())
        if layout is None:
            found = 'no "type"' if kind == "None" else f"the unknown type {kind!r}"
            known = ", ".join([*(names[0] for names in _TYPES.values()), "usage_trace"])
            raise InputError(f"profile {name!r} has {found}; use one of {known}.")
        fields = _checked(name, description, layout)
        if isinstance(fields, _Composed):
            return self._composed(name, fields, size, inside)
        return _simple(name, fields, size)

    def _foreign(self, kind: str, description: dict[str, Any]) -> Foreign:
        if self._folder is not None:
            description = description | {
                key: os.path.abspath(f"{self._folder}/{description[key]}")
                for key in _TRACE_KEYS
                if key in description
            }
        return Foreign(kind, json.encode(description).decode())

    def _usage_trace(self, name: str, description: dict[str, Any]) -> UsageTrace:
        fields = _checked(name, description, _Trace)
        ranks = self.traces.ranks(f"{self._folder}/{fields.trace}")
        plain = self._foreign("usage_trace", description)
        return UsageTrace(plain.kind, plain.json, fields.ret, ranks)

    def _composed(
        self, name: str, fields: _Composed, size: int | None, inside: tuple[str, ...]
    ) -> Profile:
        if name in inside:
            loop = " -> ".join((*inside[inside.index(name) :], name))
            raise InputError(f'profile {name!r} contains itself ({loop}); take it out of "seq".')
        too_deep = f"is nested more than {MAX_DEPTH} deep, which is the limit; flatten it."
        if len(inside) >= MAX_DEPTH:
            raise InputError(f"profile {inside[0]!r} {too_deep}")
        names = tuple(map(str, fields.seq))
        steps = []
        for step in names:
            steps.append(self.get(step, size, (*inside, name)))
            if steps[-1] is UNTOLD:
                return UNTOLD
        repeat = fields.repeat or fields.nb
        counts, depths = zip(*(self._extent.get(step, (1, 0)) for step in names), strict=True)
        count, depth = self._extent[name] = repeat * sum(counts), 1 + max(depths)
        if depth > MAX_DEPTH:
            raise InputError(f"profile {name!r} {too_deep}")
        if count > MAX_STEPS:
            raise InputError(
                f"profile {name!r} runs {count:,} steps, and the limit is {MAX_STEPS:,}; "
                'lower "repeat" and make each step longer.'
            )
        return Composed(tuple(steps), repeat, fields.ret, names)


def _checked(name: str, description: Any, layout: type[F]) -> F:
    try:
        return convert(description, layout, strict=False)
    except ValidationError as error:
        raise InputError(f"profile {name!r}: {explain(error)}; correct it.") from None


def _parallel(name: str, fields: _Parallel, size: int | None) -> Parallel:
    """Batsim 5 takes a missing vector or matrix for zeros."""
    cpu, com = fields.cpu, fields.com
    optional = fields.type.strip().lower() == _TYPES[_Parallel][1].lower()
    if not ((cpu or com) if optional else (cpu and com)):
        raise InputError(
            f'profile {name!r} has no values in "{"com" if cpu else "cpu"}"; add them.'
        )
    count = len(cpu) or isqrt(len(com))
    if len(com) not in (0, count**2):
        raise InputError(
            f'profile {name!r} has {len(cpu)} values in "cpu" and {len(com)} in "com"; '
            f'give "com" {count**2}, one for each pair.'
        )
    if size not in (None, count):
        what = f'{count} values in "cpu"' if cpu else f'"com" for {count} executors'
        raise InputError(f'profile {name!r} has {what}, and "res" is {size}; make them agree.')
    return Parallel(cpu or (0.0,) * count, com, fields.ret)


def _simple(name: str, fields: _Fields, size: int | None) -> Profile:
    ret, executors = fields.ret, size or 1
    if isinstance(fields, _Delay):
        exact = fields.noctule_delay
        return Delay(fields.delay if exact is None or fields.delay > RESOLUTION else exact, ret)
    if isinstance(fields, _Parallel):
        return _parallel(name, fields, size)
    if isinstance(fields, _Total):
        return HomogeneousTotal(fields.cpu, fields.com, ret)
    if isinstance(fields, _Homogeneous):
        if fields.generation_strategy == EACH:
            return Homogeneous(fields.cpu, fields.com, ret)
        # Batsim 5 divides `com` by n(n-1), where Batsim 4 and the model divide by n.
        return HomogeneousTotal(fields.cpu, fields.com / max(executors - 1, 1), ret)
    if isinstance(fields, _Pfs):
        if fields.bytes_to_read is None and fields.bytes_to_write is None:
            raise InputError(
                f'profile {name!r} moves nothing; give it "bytes_to_read" or "bytes_to_write".'
            )
        parts = executors if fields.generation_strategy == SPREAD else 1
        read, written = (fields.bytes_to_read or 0.0), (fields.bytes_to_write or 0.0)
        return Pfs(read / parts, written / parts, fields.storage or fields.host, ret)
    assert isinstance(fields, _Staging)
    return Staging(fields.nb_bytes, fields.source, fields.target, ret)


class ProfileWriter:
    """Collects the descriptions that one version of Batsim needs to run some profiles.

    Attributes:
        descriptions: Name -> JSON object, a composed profile after its steps.
    """

    def __init__(self, version: int = 4, *, prefix: str = "", folder: str | None = None) -> None:
        self.descriptions: dict[str, dict[str, Any]] = {}
        self._version = version
        self._prefix = prefix
        self._folder = folder
        self._names: dict[tuple[int, int, str | None], str] = {}
        self._alive: list[Profile] = []  # so that no later profile reuses an id() in `_names`
        self._variants: dict[tuple[str | None, bytes], str] = {}

    def add(self, profile: Profile, size: int, name: str | None = None) -> str:
        """Describe a profile for a job of `size` nodes, and return the name that it got."""
        key = id(profile), 0 if isinstance(profile, Delay) else size, name
        if key not in self._names:
            description = self._describe(profile, size)
            variant = name, json.encode(description)
            if variant not in self._variants:
                chosen = name or f"p{len(self.descriptions)}"
                if self._version == 5:
                    chosen = batsim_name(chosen)
                chosen = self._prefix + chosen
                while chosen in self.descriptions:
                    chosen += f"~{len(self.descriptions)}"
                self.descriptions[chosen] = description
                self._variants[variant] = chosen
            self._names[key] = self._variants[variant]
            self._alive.append(profile)
        return self._names[key]

    def _describe(self, profile: Profile, size: int) -> dict[str, Any]:
        new = self._version == 5
        kind: type[_Fields]
        fields: dict[str, Any]
        match profile:
            case Delay(seconds):
                kind, fields = _Delay, {"delay": max(seconds, RESOLUTION)}
                if seconds < RESOLUTION:
                    fields["noctule_delay"] = seconds
            case Parallel(cpu, com):
                kind, fields = _Parallel, {"cpu": list(cpu)}
                if com or not new:
                    fields["com"] = list(com) or [0.0] * len(cpu) ** 2
            case Homogeneous(cpu, com):
                kind, fields = _Homogeneous, {"cpu": cpu, "com": com}
                fields |= {"generation_strategy": EACH} if new else {}
            case HomogeneousTotal(cpu, com):
                kind, fields = _Total, {"cpu": cpu, "com": com}
                if new:
                    fields |= {"com": com * (size - 1), "generation_strategy": SPREAD}
            case Pfs(read, written, storage):
                # Under its default strategy, Batsim 5 writes as many bytes as it reads.
                parts = size if new else 1
                kind = _Pfs
                fields = {"bytes_to_read": read * parts, "bytes_to_write": written * parts}
                fields |= {"storage": storage} | ({"generation_strategy": SPREAD} if new else {})
            case Staging(volume, source, target):
                if new:
                    raise InputError("Batsim 5 aborts on data staging; use Batsim 4 or the engine.")
                kind, fields = _Staging, {"nb_bytes": volume, "from": source, "to": target}
            case Composed(steps, repeat, _, names):
                sequence = [self.add(step, size, name) for step, name in zip_longest(steps, names)]
                kind, fields = _Composed, {"seq": sequence, "repeat": repeat}
            case Foreign():
                return self._foreign(profile)
        return {"type": _TYPES[kind][new], **fields} | ({"ret": profile.ret} if profile.ret else {})

    def _foreign(self, profile: Foreign) -> dict[str, Any]:
        description: dict[str, Any] = json.decode(profile.json)
        if _FOREIGN_VERSION.get(profile.kind) != self._version or profile.kind == "recv":
            raise InputError(
                f"a profile of type {profile.kind!r} cannot be rewritten for Batsim "
                f"{self._version}; start Batsim on the original file, with `noctule serve`."
            )
        if self._folder is not None:  # Batsim puts the workload's folder before any path
            for key in description.keys() & _TRACE_KEYS:
                description[key] = os.path.relpath(description[key], self._folder)
        return description
