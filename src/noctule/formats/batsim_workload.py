"""Batsim's workload files: JSON with `nb_res`, `jobs` and `profiles`, in versions 4 and 5."""

import os
from collections import Counter
from operator import attrgetter
from pathlib import Path
from typing import Annotated, Any

from msgspec import DecodeError, Meta, Struct, ValidationError, convert, json, to_builtins

from noctule.formats.batsim_jobs import PlainJob, job_from_dict, job_from_fields, job_to_dict
from noctule.formats.batsim_profiles import ProfileReader, ProfileWriter, explain
from noctule.formats.files import as_json_text, read_json_text
from noctule.formats.usage_trace import PLACES, with_places
from noctule.formats.writing import whole_file
from noctule.model.calendar import TimeZone
from noctule.model.errors import InputError
from noctule.model.profiles import Busy
from noctule.model.unsimulated import lost_facts, notes_of_loss
from noctule.model.workload import JobSpec, Workload


class _Ours(Struct, omit_defaults=True):
    """What Noctule adds to the files that it writes."""

    start_epoch: float | None = None
    time_zone: TimeZone | None = None
    lost: list[str] = []


class Document(Struct):
    """A workload file with its jobs and profiles as they stand in it, still unchecked."""

    jobs: list[Any]
    profiles: dict[str, Any]
    nb_res: Annotated[int, Meta(ge=1)] | None = None
    noctule: _Ours | None = None


class _PlainDocument(Document):
    jobs: list[PlainJob]


def read_batsim_workload(path: str | Path, name: str = "w0", text: str | None = None) -> Workload:
    """Read a workload file of Batsim 4 or 5, plain or gzipped. `name` is Batsim's name for it.

    Jobs come in Batsim's order: by submission time, then by id as text. In a file that Noctule
    wrote, jobs submitted together keep the order of the file, which is that of their log.
    """
    text = read_json_text(path) if text is None else as_json_text(text, path)
    try:  # twice as fast; the general way then takes any other file, or names its fault
        document: Document = json.decode(text, type=_PlainDocument)
    except (DecodeError, RecursionError):
        document = _decode(text, path)
    _refuse_repeated_profiles(document, text, path)
    return workload_from_document(document, path, name)


def read_document(path: str | Path) -> Document:
    text = read_json_text(path)
    _refuse_repeated_profiles(document := _decode(text, path), text, path)
    return document


def _decode(text: str, path: str | Path) -> Document:
    try:
        return convert(json.decode(text), Document, strict=False)
    except ValidationError as error:
        raise InputError(
            f'{path}: {explain(error)}; a Batsim workload holds "nb_res", "jobs" and "profiles".'
        ) from None
    except DecodeError as error:
        raise InputError(f"{path}{_place_of(error, text)}") from None
    except RecursionError:
        raise InputError(f"{path}: brackets are nested too deep; this is no workload.") from None


def _place_of(error: DecodeError, text: str) -> str:
    if not text or text.isspace():
        return ': it is empty; a Batsim workload holds "nb_res", "jobs" and "profiles".'
    problem, _, byte = str(error).removeprefix("JSON is malformed: ").partition(" (byte ")
    if not byte:
        line = text.count("\n", 0, -1) + 1
        return f", line {line}: the JSON stops short; close its brackets."
    data, at = text.encode(), int(byte.rstrip(")"))
    found = data[at : at + 20].decode(errors="ignore").partition("\n")[0].strip()
    line = data.count(b"\n", 0, at) + 1
    return f", line {line}: not valid JSON ({problem}) at {found!r}; correct it there."


def _refuse_repeated_profiles(document: Document, text: str, path: str | Path) -> None:
    """Of two profiles with one name, msgspec silently keeps the last."""
    if text.count('"type"') <= len(document.profiles):  # none can have been lost
        return
    from json import loads

    profiles = dict(loads(text, object_pairs_hook=list))["profiles"]
    for name, count in Counter(name for name, _ in profiles).items():
        if count > 1:
            raise InputError(f"{path}: profile {name!r} is defined {count} times; keep one.")


def workload_from_document(document: Document, path: str | Path, name: str = "w0") -> Workload:
    profiles = ProfileReader(document.profiles, folder=os.path.dirname(path) or ".")
    jobs: list[JobSpec] = []
    read = job_from_fields if isinstance(document, _PlainDocument) else job_from_dict
    try:
        for description in document.jobs:
            job = read(description, profiles, name)
            if job.extra and job.extra.get(PLACES):
                job.profile = with_places(job.profile, job.extra[PLACES], job.size)
            jobs.append(job)
    except InputError as error:
        description = to_builtins(description)
        named = isinstance(description, dict) and "id" in description
        which = f" (id {description['id']!r})" if named else ""
        raise InputError(f"{path}, job number {len(jobs) + 1}{which}: {error}") from None
    try:
        profiles.check_unused()
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    _refuse_repeated_ids(jobs, path)

    ours = document.noctule or any(type(job.profile) is Busy for job in jobs)
    jobs.sort(key=attrgetter("submit") if ours else attrgetter("submit", "id"))
    return Workload(
        jobs,
        nodes=document.nb_res,
        name=Path(str(path).removesuffix(".gz")).stem,
        traces=profiles.traces.paths,
        notes=profiles.traces.notes()
        + notes_of_loss(document.noctule.lost if document.noctule else ()),
        start_epoch=document.noctule.start_epoch if document.noctule else None,
        time_zone=document.noctule.time_zone if document.noctule else None,
    )


def _refuse_repeated_ids(jobs: list[JobSpec], path: str | Path) -> None:
    if len({job.id for job in jobs}) == len(jobs):
        return
    first: dict[str, int] = {}
    for number, job in enumerate(jobs, 1):
        if first.setdefault(job.id, number) != number:
            raise InputError(
                f"{path}, job number {number}: the id {job.id!r} is repeated from job number "
                f"{first[job.id]}; give each job its own."
            )


def write_batsim_workload(
    workload: Workload, path: str | Path, version: int = 4, *, overwrite: bool = True
) -> None:
    """Write a file that Batsim 4 or 5 loads as it is, with one job or profile on each line."""
    if version not in (4, 5):
        raise InputError(f"Batsim {version} is not supported; choose version 4 or 5.")
    _refuse_repeated_ids(workload.jobs, path)
    profiles = ProfileWriter(version, folder=str(Path(path).parent.resolve()))
    jobs = []
    for spec in workload.jobs:
        try:
            profile = profiles.add(spec.profile, spec.size, spec.profile_name)
            jobs.append(json.encode(job_to_dict(spec, profile, version)))
        except (InputError, TypeError) as error:  # an extra field may be no JSON
            raise InputError(f"{workload.name}, job {spec.id!r}: {error}") from None
    nodes = workload.nodes or max((job.size for job in workload.jobs), default=1)
    content = _LAYOUT % (
        nodes,
        json.encode(_Ours(workload.start_epoch, workload.time_zone, lost_facts(workload))),
        b",\n    ".join(jobs),
        b",\n    ".join(json.encode({k: v})[1:-1] for k, v in profiles.descriptions.items()),
    )
    if str(path).lower().endswith(".gz"):
        from gzip import compress

        content = compress(content, mtime=0)
    with whole_file(Path(path), SIGNATURE, overwrite=overwrite) as draft:
        draft.write_bytes(content)


SIGNATURE = rb'\{\n  "nb_res": \d+,\n  "noctule": '
_LAYOUT = b"""{
  "nb_res": %d,
  "noctule": %b,
  "jobs": [
    %b
  ],
  "profiles": {
    %b
  }
}
"""
