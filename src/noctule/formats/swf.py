"""The Standard Workload Format of the Parallel Workloads Archive, plain or gzipped.

A row has 18 numbers, and -1 stands for unknown. Of them we read: 1 id, 2 submission, 3 wait,
4 run time, 5 allocated processors, 8 requested processors, 9 limit, 10 requested memory, 11 status,
12 user, 13 group, 14 application, 16 partition or else 15 queue, 17 preceding job and 18 think
time. Lines that begin with `;` hold the header.
"""

import csv
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from itertools import filterfalse, islice
from math import inf
from operator import attrgetter, gt
from pathlib import Path

from msgspec import DecodeError, json

from noctule.formats.files import lines_of, read_text
from noctule.formats.recorded_holds import count_waits_from_parents
from noctule.formats.swf_rows import FIELDS, Rows, blocks, is_comment, number_in, numbers_of
from noctule.model.calendar import Calendar, TimeZone, zone_named
from noctule.model.errors import InputError
from noctule.model.needs import Needs
from noctule.model.profiles import Busy
from noctule.model.unsimulated import notes_of_loss
from noctule.model.workload import PIECE_OF_A_JOB, JobSpec, Ties, Workload

LOCAL_CLOCK = "local"
"""The `TimeZoneString` that Noctule writes for a log whose zone is unknown."""
_FURTHER = {10: "requested memory", 17: "preceding job", 18: "think time"}
_MOST_TITLES = 300
_PARTIAL = frozenset("234")
"""Statuses of rows that describe one piece of a preempted job."""
_STATES = {"0": "failed", "1": "completed", "5": "cancelled"}
NAMED = ("id", "user", "account", "application", "partition")
"""What SWF knows by number only. Noctule keeps names in comments: `; Name: user 3 "alice"`."""
_NAME = re.compile(rf'; Name: ({"|".join(NAMED)}) (\d+) ("(?:[^"\\]|\\.)*")\s*')
LOST = "; Lost: "
"""Opens the comment in which Noctule names the facts that it could not write."""
_LOST = re.compile(r"""[\s"]*;[\s";,]*Lost:([^";]*)""")
_ROW = re.compile(r"""[\s"]*[\w.-]+[\s",;|]+-?\d[\d.]*[\s",;|]+[-\d",;|]""")
_HEADER = re.compile(r"""[\s"]*[;#][\s";,]*(\w+)\s*:[\s";,]*([^\s";,]+)""")
_SIZE_LINE = re.compile(r"""[\s"]*[;#][\s";,]*(maxnodes|maxprocs)\s*:[\s";,]*(\d.*)""", re.I)
_SIZE = re.compile(
    r"(?>([1-9]\d{0,2}(?:(?:[\s,'\u2019_]\d{3})+|(?!\.000\b)(?:\.\d{3})+)(?!\d)|\d{1,18})"
    r"(?:[.,]00?(?!\d))?)"
    r"(?!\w|[\s\";,.'|]*(?:[\d*+/\u00d7]|-\s*\d|(?:[km]|x\d*|thousand|million)\b))",
    re.I,
)
"""A count, perhaps with grouped thousands, before nothing that could be more of the amount."""


def is_swf(text: str) -> bool:
    """Whether a file opens with a row of 18 numbers that no row of column names comes before."""
    for line in islice(filterfalse(is_comment, text[:200_000].splitlines()), _MOST_TITLES):
        cells = re.findall(r'[^\s",;|]+', line)
        if len(cells) >= FIELDS:
            return all(re.fullmatch(r"-?[\d.]+", cell) for cell in cells[1:])
        if _ROW.match(line):
            break
    return False


def read_swf(path: str | Path, text: str | None = None, states: Collection[str] = ()) -> Workload:
    """A row with no positive size or run time is dropped and counted.

    `text` is the content, if the caller has read it. With `states`, jobs that are recorded as
    ending otherwise are dropped too.
    """
    lines = lines_of(read_text(path) if text is None else text, path)
    first = next((i for i, line in enumerate(lines) if line and _ROW.match(line)), None)
    if first is None:
        raise InputError(f"{path}: no row of {FIELDS} numbers; is this an SWF log?")
    workload = Workload([], name=Path(str(path).removesuffix(".gz")).stem)
    _read_header(lines[:first], workload, path)
    split = _splitter(lines[first])
    if pieces := _read_rows(lines, first, split, workload, path, states):
        workload.jobs, workload.dropped, workload.changed = [], Counter(), Counter()
        joined = _join_pieces(lines, first, split, pieces, workload)
        _read_rows(
            lines, first, lambda line: joined.get(line) or split(line), workload, path, states
        )
    jobs = workload.jobs
    if len({job.id for job in jobs}) < len(jobs):
        repeated = Counter(job.id for job in jobs).most_common(1)[0][0]
        places = [str(n) for n, line in enumerate(lines, 1) if split(line)[:1] == [repeated]]
        raise InputError(
            f"{path}, lines {' and '.join(places[:2])}: both are job {repeated}; "
            "give each row its own number."
        )
    _restore_names(lines[:first], jobs)
    count_waits_from_parents(jobs)
    submits = [job.submit for job in jobs]
    if submits != sorted(submits):
        backwards = sum(map(gt, submits, submits[1:]))
        workload.changed["submitted before the row above, so sorted"] = backwards
        jobs.sort(key=attrgetter("submit"))
    return workload


def _read_header(lines: list[str], workload: Workload, path: str | Path) -> None:
    header = {m[1].lower(): m[2] for m in map(_HEADER.match, lines) if m}
    workload.nodes = _machine_size(lines, path)
    if re.fullmatch(r"\d{1,11}", header.get("unixstarttime", "")):
        workload.calendar = _calendar(header, workload.notes)
    lost = ",".join(m[1] for m in map(_LOST.match, lines) if m)
    workload.notes += notes_of_loss(lost.split(","))
    titles = 0
    for number, line in enumerate(lines, 1):
        if not is_comment(line):
            if len(re.findall(r"(?<![\w.])-?\d+", line)) > FIELDS // 2:
                raise InputError(f"{path}, line {number}: a row that cannot be read; correct it.")
            titles += 1
    if titles:
        workload.notes.append(f"Lines of text above the first job, taken as titles: {titles}.")


def _machine_size(header: list[str], path: str | Path) -> int | None:
    stated = {m[1].lower(): (n, m) for n, m in enumerate(map(_SIZE_LINE.match, header), 1) if m}
    for key in ("maxprocs", "maxnodes"):  # sizes count processors, so those win
        if key in stated:
            number, line = stated[key]
            if not (size := _SIZE.match(line[2][:40])):
                raise InputError(
                    f"{path}, line {number}: {line[1]} {line[2].strip()[:40]!r} is not one whole "
                    "number; write it in digits alone, as in 20480."
                )
            if count := int(re.sub(r"\D", "", size[1])):
                return count
    return None


def _restore_names(header: list[str], jobs: list[JobSpec]) -> None:
    names: dict[str, dict[str, str]] = defaultdict(dict)
    for field, number, name in (m.groups() for m in map(_NAME.fullmatch, header) if m):
        with suppress(DecodeError):  # somebody else's comment
            names[field][number] = json.decode(name)
    for field, by_number in names.items():
        for job in jobs:
            number = getattr(job, field)
            setattr(job, field, by_number.get(number, number))
            if field == "id" and job.ties:
                job.ties = job.ties._replace(
                    after=tuple(by_number.get(n, n) for n in job.ties.after)
                )


def _calendar(header: dict[str, str], notes: list[str]) -> Calendar:
    """`TimeZone` is deprecated, as it knows no summer time: `TimeZoneString` wins."""
    start, name = int(header["unixstarttime"]), header.get("timezonestring")
    if name == LOCAL_CLOCK:
        return Calendar(start)
    if name:
        with suppress(ValueError):
            return Calendar.from_unix(start, zone_named(name))
    given = header.get("timezone", "")
    offset = int(given) if re.fullmatch(r"[+-]?[0-7]?\d{1,4}", given) else 0
    if name:
        notes.append(
            f"TimeZoneString {name[:60]!r} is no known zone, so dates are {offset} s east of UTC "
            "all year. --time-zone names the zone."
        )
    return Calendar(start + offset, TimeZone(offset))


def _splitter(row: str) -> Callable[[str], list[str]]:
    """Blanks separate the fields, unless a spreadsheet has saved the log."""
    if len(row.split()) >= FIELDS and not re.search(r'[";|]|,\s', row):
        return str.split
    separator = next((s for s in ";|\t," if row.count(s) >= FIELDS - 1), " ")

    def split(line: str) -> list[str]:
        try:
            [cells] = csv.reader([line.strip()], delimiter=separator, skipinitialspace=True)
        except csv.Error:
            return [line]
        return [cell.strip() or "-1" for cell in cells]

    return split


def _read_rows(
    lines: list[str],
    first: int,
    split: Callable[[str], list[str]],
    workload: Workload,
    path: str | Path,
    states: Collection[str],
) -> dict[str, list[int]]:
    """Add the jobs. It leaves out the pieces of jobs, and gives their places in `lines` by id."""
    pieces: dict[str, list[int]] = defaultdict(list)
    # Equal values share one object, which saves memory.
    label = cache(lambda text: None if text.startswith("-") else text)
    limits: dict[float, float] = {}
    profiles: dict[float, Busy] = {}

    def labels(texts: Sequence[str]) -> list[str | None]:
        is_even = texts[0] == texts[-1] and texts.count(texts[0]) == len(texts)
        return [label(texts[0])] * len(texts) if is_even else list(map(label, texts))

    allocated_only = 0
    for rows in blocks(lines, first, split, path):
        rows.remove(_not_jobs(rows, pieces, workload.dropped, states))
        if not rows.line:
            continue
        sizes = _sizes(rows)
        allocated_only += 0 if sizes is rows.asked else len([n for n in rows.asked if n <= 0])
        partitions = zip(labels(rows.partition), labels(rows.queue), strict=True)
        jobs = list(
            map(
                JobSpec,
                rows.id,
                rows.submit,
                sizes,
                [limits.setdefault(limit, limit) if limit > 0.0 else inf for limit in rows.limit],
                [profiles.get(s) or profiles.setdefault(s, Busy(s)) for s in rows.runtime],
                labels(rows.user),
                [wait if wait >= 0.0 else None for wait in rows.wait],
                labels(rows.application),
                labels(rows.group),
                [partition or queue for partition, queue in partitions],
            )
        )
        workload.jobs += jobs
        if rows.memory.count("-1") + rows.parent.count("-1") < 2 * len(jobs):
            further = zip(rows.memory, rows.parent, rows.think_time, strict=True)
            for job, number, cells in zip(jobs, rows.line, further, strict=True):
                if cells[:2] != ("-1", "-1"):
                    _add_needs_and_ties(job, cells, f"{path}, line {number}")
    if allocated_only:
        workload.changed["no requested size, so given the allocated one"] = allocated_only
    return pieces


def _sizes(rows: Rows) -> Sequence[int]:
    if min(rows.asked) > 0:
        return rows.asked
    return [asked if asked > 0 else used for asked, used in zip(rows.asked, rows.used, strict=True)]


def _not_jobs(
    rows: Rows, pieces: dict[str, list[int]], dropped: Counter[str], states: Collection[str]
) -> list[int]:
    """The places of the rows that go to `pieces`, or are counted as dropped."""
    sizes, places = _sizes(rows), []
    suspects: Sequence[int] = range(len(sizes))
    if min(sizes) > 0 and min(rows.submit) >= 0 and not states and _PARTIAL.isdisjoint(rows.status):
        suspects = [at for at, runtime in enumerate(rows.runtime) if runtime <= 0.0]
    for at in suspects:
        status, runtime = rows.status[at], rows.runtime[at]
        if status in _PARTIAL:
            pieces[rows.id[at]].append(rows.line[at] - 1)
        elif sizes[at] <= 0:
            dropped["no positive size"] += 1
        elif runtime <= 0.0:
            dropped["no positive run time"] += 1
        elif rows.submit[at] < 0.0:
            dropped["no submission time"] += 1
        elif states and (state := _state(status, runtime, rows.limit[at])) and state not in states:
            dropped[f"recorded as {state}"] += 1
        else:
            continue
        places.append(at)
    return places


def _add_needs_and_ties(job: JobSpec, cells: Sequence[str], place: str) -> None:
    named = zip(cells, _FURTHER.items(), strict=True)
    memory, parent, think = (number_in(text, field, name, place) for text, (field, name) in named)
    if memory > 0:  # a processor stays the job's alone
        job.needs = _memory_needs(memory)
    if parent > 0 or (parent == 0 and think > 0):  # converters write 0 for what they do not know
        job.ties = Ties(after=(f"{parent:.0f}",), think_time=max(think, 0.0))


@lru_cache(maxsize=1024)
def _memory_needs(kibibytes: float) -> Needs:
    return Needs(memory=kibibytes * 1024, exclusive=True)


def _join_pieces(
    lines: list[str],
    first: int,
    split: Callable[[str], list[str]],
    pieces: dict[str, list[int]],
    workload: Workload,
) -> dict[str, list[str]]:
    """For each job that has only pieces, the line of the first -> a row for the whole job.

    Under `Preemption: Double` a job has such a row already.
    """
    whole = {
        row[0]
        for row in map(split, lines[first:])
        if len(row) >= FIELDS and row[10] not in _PARTIAL and not row[3].startswith("-")
    }
    joined = {}
    for job_id, places in pieces.items():
        if spare := len(places) - (job_id not in whole):
            workload.dropped[PIECE_OF_A_JOB] += spare
        if job_id in whole:
            continue
        rows = [split(lines[at]) for at in places]
        _, _, runtimes, used, asked, limits = zip(
            *(numbers_of(row, len(row), f"{workload.name}, job {job_id}") for row in rows),
            strict=True,
        )
        sizes = used if len(set(used)) > 1 and min(used) > 0 else (max(asked),) * len(rows)
        sizes = sizes if max(sizes) > 0 else used
        size, row = max(sizes), rows[0]
        work = sum(max(n, 0) * max(time, 0) for n, time in zip(sizes, runtimes, strict=True))
        row[3], row[7], row[8] = str(work / max(size, 1)), str(int(size)), str(max(limits))
        row[10] = {"3": "1", "4": "0"}.get(max(piece[10] for piece in rows), "-1")
        joined[lines[places[0]]] = row
        for at in places[1:]:
            lines[at] = ""
        workload.changed["pieces joined into one job"] += 1
    return joined


def _state(status: str, runtime: float, limit: float) -> str | None:
    """SWF has no status for a job that was killed at its limit."""
    return "timeout" if status != "1" and runtime >= limit > 0 else _STATES.get(status)
