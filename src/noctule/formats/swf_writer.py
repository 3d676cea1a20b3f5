"""Writing the Standard Workload Format.

SWF knows users, accounts, applications, partitions and jobs by number only. Names are given
numbers, and kept in header comments such as `; Name: user 3 "alice"`, which other readers skip.
"""

import json
import re
from collections.abc import Iterable, Iterator

from noctule.formats.csv_workload import plain
from noctule.formats.swf import NAMED
from noctule.model.workload import Workload

_NUMBER = re.compile(r"[1-9]\d{0,8}", re.ASCII)


def swf_lines(workload: Workload) -> Iterator[str]:
    """The lines of a file, for jobs that have run times. A node is written as a processor."""
    jobs = workload.jobs
    numbers = {field: _numbered(getattr(job, field) for job in jobs) for field in NAMED}
    yield "; Version: 2.2\n"
    yield "; Conversion: Noctule\n"
    yield f"; MaxJobs: {len(jobs)}\n; MaxRecords: {len(jobs)}\n"
    if workload.nodes:
        yield f"; MaxNodes: {workload.nodes}\n; MaxProcs: {workload.nodes}\n"
    if workload.start_epoch is not None:  # which is local time already
        yield f"; UnixStartTime: {round(workload.start_epoch)}\n; TimeZone: 0\n"
    for field, by_name in numbers.items():
        for name, number in by_name.items():
            if name is not None and name != str(number):
                yield f"; Name: {field} {number} {json.dumps(name)}\n"
    ids, users, accounts, applications, partitions = numbers.values()
    for job in jobs:
        yield (
            f"{ids[job.id]} {_time(job.submit)} {_time(job.recorded_wait)} {_time(job.runtime)} "
            f"{job.size} -1 -1 {job.size} {_time(job.walltime)} -1 -1 {users[job.user]} "
            f"{accounts[job.account]} {applications[job.application]} -1 "
            f"{partitions[job.partition]} -1 -1\n"
        )


def _numbered(names: Iterable[str | None]) -> dict[str | None, int]:
    """Names that are numbers keep them, and the others take the next free ones."""
    distinct = [name for name in dict.fromkeys(names) if name is not None]
    numbers: dict[str | None, int] = {n: int(n) for n in distinct if _NUMBER.fullmatch(n)}
    words = [name for name in distinct if name not in numbers]
    numbers |= {name: n for n, name in enumerate(words, max(numbers.values(), default=0) + 1)}
    return numbers | {None: -1}


def _time(seconds: float | None) -> float:
    value = plain(seconds)
    return -1 if value is None else value
