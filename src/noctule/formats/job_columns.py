"""The columns of a run's `jobs.csv` that only some workloads fill."""

from collections.abc import Mapping
from typing import Any

from msgspec import json

from noctule.metrics.courses import COURSE_COLUMNS, course_of
from noctule.model.needs import RESOURCES, WHOLE
from noctule.model.record import HELD_PERIODS, REJECTED_FOR, Record

_LABELS = ("partition", "account")
_OURS = {
    *_LABELS,
    *RESOURCES,
    "exclusive",
    "held_time",
    HELD_PERIODS,
    REJECTED_FOR,
    *COURSE_COLUMNS,
}
"""Names that readers of a run take for ours, even in a run that has no such column."""


def further_columns(record: Record, taken: tuple[str, ...]) -> dict[str, list[Any]]:
    """Name -> a value for each job: the record's own columns, labels, needs, and `extra`.

    A field of `extra` whose name is `taken`, or is one of ours, gets `extra_` before it.
    """
    jobs = record.jobs
    specs = [job._spec for job in jobs]
    columns = {name: list(map(column.get, jobs)) for name, column in record.columns.items()}
    if record.carries_over:
        courses = [course_of(job) if job.attempts else (None,) * 3 for job in jobs]
        columns |= {name: [c[at] for c in courses] for at, name in enumerate(COURSE_COLUMNS, 1)}
    stated: dict[str, list[Any]] = {
        "partition": [spec.partition for spec in specs],
        "account": [spec.account for spec in specs],
    }
    detailed = [spec for spec in specs if spec.needs or spec.extra]
    if any(spec.needs for spec in detailed):
        needs = [spec.needs or WHOLE for spec in specs]
        stated |= {name: [getattr(each, name) or None for each in needs] for name in RESOURCES}
        stated["exclusive"] = [int(each.exclusive) for each in needs]
    columns |= {name: cells for name, cells in stated.items() if name not in columns and any(cells)}
    if any(spec.extra for spec in detailed):
        extras: list[Mapping[str, Any]] = [spec.extra or {} for spec in specs]
        used = {name.lower() for name in (*taken, *_OURS, *columns)}
        for field in dict.fromkeys(field for extra in extras for field in extra):
            name = str(field)
            while name.lower() in used:
                name = f"extra_{name}"
            used.add(name.lower())
            columns[name] = [as_cell(extra.get(field)) for extra in extras]
    return columns


def as_cell(value: Any) -> Any:
    """A list or a mapping becomes JSON."""
    nested = isinstance(value, list | tuple | dict)
    return json.encode(value, enc_hook=str).decode() if nested else value
