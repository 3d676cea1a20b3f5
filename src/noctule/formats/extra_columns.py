"""The columns of a table of jobs that become `job.extra`, which policies can read."""

import re
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from typing import Any, TypeAlias

from noctule.formats.cells import reads_two_ways
from noctule.formats.files import from_text_cell
from noctule.formats.job_tables import USUAL_NAMES
from noctule.formats.row_blocks import Block
from noctule.formats.table_layout import name_and_unit
from noctule.formats.tables import InputTable
from noctule.model.workload import JobSpec

Fields: TypeAlias = tuple[tuple[str, object], ...]
"""Names and values for `extra`."""

_OUTCOMES = {
    name_and_unit(name)[0]
    for fact in ("runtime", "wait", "start", "end", "suspended", "state")
    for name in (fact, *USUAL_NAMES[fact])
}
_OUTCOME = re.compile(
    r"^(?:ave|avg|max|min|mean|peak|total|user|system)(?:cpu(?!s)|rss|disk|pages|vm)|^elapsed"
    r"|^(?:actual|true|real(?!m)|consumed|used|planned|resvcpu|turnaround|final)|(?<!pa)used$"
    r"|usage|cputime|(?:node|core|cpu|gpu)(?:h$|hour|hrs|sec|min)|exit|status$|podphase|slowdown|energy$"
    r"|^(?:reserved|reason|failednode|stretch|success|usefultime|responsetime|completiontime)$"
    r"|^(?:run|exec|execution|end|finish|start|wait)(?:time|date|ts|at|secs?)(?:raw|stamp)?$"
)
"""Names of what is known only once a job has run, from which a policy could tell its length."""
_PRIVATE = {"submitline", "workdir", "stdin", "stdout", "stderr", "admincomment", "systemcomment"}
"""Commands and paths can hold secrets, and a run's folder gets passed on."""
_LABELS = {"qos": "QOS", "reservation": "Reservation", "cluster": "Cluster"}
_SPELLINGS = _LABELS | {"priority": "Priority", "reqtres": "ReqTRES", "flags": "Flags"}
_NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,14})(?:[.,]\d{1,20})?(?:e[+-]\d\d)?", re.ASCII)


@lru_cache(maxsize=1024)
def is_kept(column: str) -> bool:
    """Whether a column of this name may reach `job.extra`."""
    key = name_and_unit(column)[0]
    hidden = key in _OUTCOMES or key in _PRIVATE or _OUTCOME.search(key)
    hidden = hidden or _OUTCOME.search(re.sub(r"[\W_]", "", column.lower()))  # as in node_hours
    return bool(key) and not hidden and not key.startswith("unnamed")


class ExtraColumns:
    """Each column that no reader takes, under its own name. Empty cells give no field.

    Args:
        also: Columns that are read, and kept all the same.
        slurm: Whether to spell Slurm's columns as it does, whatever the file's letter case.
    """

    def __init__(self, table: InputTable, also: Collection[str] = (), slurm: bool = False) -> None:
        taken = {at for name, at in table.index.items() if name not in also}
        self._names: dict[int, str] = {}
        for at, name in enumerate(table.header):
            if at not in taken and is_kept(name):
                key = name_and_unit(name)[0]
                self._names[at] = _SPELLINGS.get(key, name) if slurm else from_text_cell(name)
        self._decimal_comma = table.separator in ";\t"
        self._made: dict[tuple[object, ...], dict[str, Any]] = {}

    @property
    def places(self) -> Collection[int]:
        return self._names.keys()

    def of_block(self, block: Block, more: Sequence[Fields]) -> list[dict[str, Any] | None]:
        """The `extra` of each row, given its further fields. Rows that are alike share theirs."""
        keys = zip(*(map(str.strip, block.columns[at]) for at in self._names), more, strict=True)
        return [self._made.get(key) or self._shared(key) for key in keys]

    def _shared(self, key: tuple[Any, ...]) -> dict[str, Any] | None:
        if (fields := self._made.get(key)) is None:
            named = zip(self._names.values(), map(from_text_cell, key[:-1]), strict=True)
            fields = self._made[key] = {k: v for k, v in (*named, *key[-1]) if v != ""}
        return fields or None

    def settle_numbers(self, jobs: Iterable[JobSpec]) -> None:
        """After the last row, turn the columns that hold only plain numbers into numbers."""
        if not (names := {*self._names.values()} - {*_LABELS.values()}):
            return
        distinct = {id(job.extra): job.extra for job in jobs if isinstance(job.extra, dict)}
        for name in names:
            holders = [fields for fields in distinct.values() if type(fields.get(name)) is str]
            if all(self._is_number(fields[name]) for fields in holders):
                for fields in holders:
                    text = fields[name].replace(",", ".")
                    fields[name] = int(text) if text.lstrip("-").isdecimal() else float(text)

    def _is_number(self, text: str) -> bool:
        if "," in text and (not self._decimal_comma or reads_two_ways(text)):
            return False
        return _NUMBER.fullmatch(text) is not None
