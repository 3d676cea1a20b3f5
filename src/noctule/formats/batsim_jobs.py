"""Batsim's JSON description of a job, as workload files and messages both carry it.

Two fields are ours. `noctule_limit` marks a job from a log or a generator and holds its true
limit (-1 for none): Batsim kills a delay that equals its `walltime`, so that may be padded.
`noctule_id` holds an id on which Batsim would abort. Batsim 5 forwards no custom field but the
string `extra_data`, so for it they all travel there, as a JSON object.
"""

from math import inf
from typing import Annotated, Any

from msgspec import DecodeError, Meta, Struct, ValidationError, convert, json

from noctule.formats.batsim_profiles import (
    RESOLUTION,
    UNTOLD,
    ProfileReader,
    ProfileWriter,
    batsim_name,
    explain,
)
from noctule.formats.job_fields import FIELDS, fields_of, take_fields
from noctule.model.errors import InputError
from noctule.model.profiles import Busy, Delay, Staging
from noctule.model.workload import JobSpec

PADDING = 1e-3
"""Seconds added to the `walltime` of a job that needs exactly its limit."""

_Limit = Annotated[float, Meta(ge=-1e300, le=1e300)]
_LABELS = ("user", "application", "account", "partition")
_TEXT = frozenset((str, type(None)))


class _Job(Struct, gc=False):
    id: str | int
    subtime: Annotated[float, Meta(ge=0, le=1e50)]
    res: Annotated[int, Meta(ge=0, lt=2**31)]
    profile: str | int
    walltime: _Limit | None = None
    noctule_limit: _Limit | None = None
    noctule_id: str | None = None
    # Other people's files may hold anything under these names; what does not fit is extra.
    recorded_wait: Any = None
    user: Any = None
    application: Any = None
    account: Any = None
    partition: Any = None


class PlainJob(_Job, forbid_unknown_fields=True, gc=False):
    """A job with no extra field and nothing to mend, which msgspec checks as it reads a file."""

    recorded_wait: Annotated[float, Meta(ge=0, lt=1e300)] | None = None
    user: str | None = None
    application: str | None = None
    account: str | None = None
    partition: str | None = None


_KNOWN = frozenset(_Job.__struct_fields__)
_REQUIRED = frozenset(("id", "subtime", "res", "profile", "walltime"))


def job_from_dict(description: Any, profiles: ProfileReader, workload: str = "w0") -> JobSpec:
    """The job that a JSON object describes. The `InputError` leaves it to the caller to say where.

    >>> profiles = ProfileReader({"d": {"type": "delay", "delay": 5}})
    >>> job = job_from_dict({"id": "w0!7", "subtime": 0, "res": 2, "profile": "d"}, profiles)
    >>> job.id, job.walltime, job.runtime
    ('7', inf, 5.0)
    """
    try:
        job = convert(description, _Job, strict=False)
        extra = None
        if not _KNOWN.issuperset(description):
            if "extra_data" in description:
                description = _unpack_extra_data(description)
                job = convert(description, _Job, strict=False)
            extra = {key: value for key, value in description.items() if key not in _KNOWN}
    except ValidationError as error:
        raise InputError(f"{explain(error)}; correct it.") from None
    spec = job_from_fields(job, profiles, workload)
    spec.extra = extra or None
    if extra and not FIELDS.isdisjoint(extra):
        take_fields(spec)
    # Checking them all at once spares most jobs a loop.
    kinds = type(job.user), type(job.application), type(job.account), type(job.partition)
    if job.recorded_wait is not None or not _TEXT.issuperset(kinds):
        _mend_labels(spec)
    return spec


def job_from_fields(job: _Job, profiles: ProfileReader, workload: str) -> JobSpec:
    name, size = str(job.profile), job.res
    profile = profiles.get(name, size)
    limit = job.walltime
    if job.noctule_limit is not None:
        # A `walltime` that is neither the limit nor its padding was edited since, and wins.
        if limit is not None and 0 <= limit - job.noctule_limit < 2 * PADDING:
            limit = job.noctule_limit
        if type(profile) is Delay:
            profile = Busy(profile.seconds, profile.ret)
    if limit is None or limit == -1:
        limit = inf
    elif limit <= 0:
        raise InputError(f'"walltime" is {limit:g}; give seconds above 0, or -1 for no limit.')
    if not size and not isinstance(profile, Staging) and profile is not UNTOLD:
        raise InputError('"res" is 0; ask for at least one node.')

    return JobSpec(
        job.noctule_id or str(job.id).removeprefix(workload + "!"),
        job.subtime,
        size,
        limit,
        profile,
        job.user,
        job.recorded_wait,
        job.application,
        job.account,
        job.partition,
        None,
        workload,
        name,
    )


def _mend_labels(spec: JobSpec) -> None:
    """A label may be a number. What is neither that nor text becomes an extra field."""
    for key in (*_LABELS, "recorded_wait"):
        value = getattr(spec, key)
        if key in _LABELS and type(value) in (str, int):
            setattr(spec, key, str(value))
        elif key not in _LABELS and type(value) in (int, float) and 0 <= value < 1e300:
            spec.recorded_wait = float(value)
        elif value is not None:
            setattr(spec, key, None)
            spec.extra = {**(spec.extra or {}), key: value}


def _unpack_extra_data(description: dict[str, Any]) -> dict[str, Any]:
    """Put the fields of an `extra_data` that is a JSON object beside the job's own."""
    data = description["extra_data"]
    if isinstance(data, str):
        try:
            data = json.decode(data or "{}")
        except (DecodeError, RecursionError):
            return description
    if not isinstance(data, dict) or not _REQUIRED.isdisjoint(data):
        return description
    return data | {key: value for key, value in description.items() if key != "extra_data"}


def job_to_dict(spec: JobSpec, profile_name: str, version: int = 4) -> dict[str, Any]:
    """The JSON object of a job, for a workload file of Batsim 4 or 5."""
    identifier, limit = batsim_name(spec.id), spec.walltime
    job = {"id": identifier, "subtime": spec.submit, "res": spec.size, "profile": profile_name}
    custom = {key: value for key in _LABELS if (value := getattr(spec, key)) is not None}
    if spec.recorded_wait is not None:
        custom["recorded_wait"] = spec.recorded_wait
    if identifier != spec.id:
        custom["noctule_id"] = spec.id
    if isinstance(spec.profile, Busy):
        custom["noctule_limit"] = -1 if limit == inf else limit
        if 0 <= limit - spec.profile.seconds <= 2 * RESOLUTION:
            limit += PADDING
    if limit != inf:  # Batsim 5 aborts on -1, and both read a missing key as no limit
        job["walltime"] = max(limit, RESOLUTION)
    custom |= fields_of(spec)
    if spec.extra:
        custom |= {k: v for k, v in spec.extra.items() if k not in custom and k not in _REQUIRED}
    if version == 4:
        return job | custom
    if custom.keys() == {"extra_data"} and isinstance(custom["extra_data"], str):
        return job | custom
    return job | {"extra_data": json.encode(custom).decode()} if custom else job


def registration(spec: JobSpec, version: int = 4) -> tuple[dict[str, Any], dict[str, Any]]:
    """What registers a dynamic job: its JSON object, and name -> object for its profiles.

    The profiles come in the order in which to register them. They are named after the job,
    because Batsim deletes a profile when a job that uses it ends.
    """
    writer = ProfileWriter(version, prefix=f"{batsim_name(spec.id)}:")
    job = job_to_dict(spec, writer.add(spec.profile, spec.size), version)
    job["id"] = f"{spec.workload}!{job['id']}"
    return job, writer.descriptions
