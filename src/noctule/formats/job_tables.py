"""What tables of jobs share, whether `sacct` printed them or a user made them."""

from collections.abc import Collection, Sequence
from pathlib import Path

from noctule.formats.files import MAX_LINES
from noctule.formats.table_layout import Columns
from noctule.formats.tables import InputTable, read_table
from noctule.model.choices import suggestion
from noctule.model.errors import InputError
from noctule.model.workload import JobSpec

_SERIAL_DAYS = 30_000, 60_000
"""A spreadsheet's numbers for the days from 1982 to 2064."""
UNUSED = "Columns that were not used: "
_MOST_NAMED = 120
_RARE_SIZES = ("cpu_milli", "gpus", "AllocTRES", "ReqTRES")
LOST = "noctule_lost"
"""The column in which Noctule names the facts that a file which it wrote has lost."""


def counts_of(*nouns: str) -> list[str]:
    """The names that a count of these goes by, such as `num_nodes` and `nodes_req`."""
    kinds = ("req", "requested", "", "alloc", "allocated", "used")
    names = [
        name
        for kind in kinds
        for noun in nouns
        for word in ("", "n", "num", "nb", "count", "number of")
        for name in (f"{kind} {word} {noun}", f"{word} {noun} {kind}", f"{kind} {noun} {word}")
        if name.strip() not in ("node", "cpu", "core", "node n", "cpu n")  # which one, not how many
    ]
    return list({name.replace(" ", ""): name for name in names}.values())


USUAL_NAMES = {
    "submit": [
        *("submit time", "submission time", "subtime", "submitted", "submission"),
        *("arrival", "arrival time", "release time", "time submit", "submit date"),
        *("submitted at", "queued timestamp", "creation time"),
    ],
    "nodes": counts_of("nodes", "node"),
    "cpus": counts_of("cpus", "cores", "processors", "procs", "cpu", "core"),
    "runtime": [
        *("runtime", "duration", "elapsed", "execution time", "elapsed time", "exec time"),
        *("wallclock used", "walltime used", "used walltime"),
    ],
    "walltime": [
        *("wallclock req", "walltime req", "req walltime", "requested walltime", "walltime"),
        *("limit", "time limit", "requested time", "req time", "time req", "wallclock limit"),
    ],
    "wait": ["wait", "wait time", "waiting time", "recorded wait", "queue wait"],
    "start": [
        "start time",
        "starting time",
        "started",
        "time start",
        "start timestamp",
        "scheduled time",
    ],
    "end": [
        "end time",
        "finish",
        "finish time",
        "ended",
        "time end",
        "end timestamp",
        "deletion time",
    ],
    "suspended": ["suspended time", "suspend time", "time suspended"],
    "user": ["user id", "user name", "uid", "owner"],
    "partition": ["queue", "queue name", "partition name"],
    "state": ["status", "job state", "job status"],
}
"""What a column is -> the names that people give it, best first."""


def open_table(
    path: Path, text: str, wanted: Columns, needs: Sequence[Sequence[str]], columns: Sequence[str]
) -> InputTable:
    """A table of jobs, or an error that lists what it lacks.

    Args:
        needs: For each fact that a job must have, the ways to give it: `a`, or `a and b`.
        columns: The user's own list: the columns of a file with no header, or `ours=theirs`.
    """
    listed = [column.partition("%")[0] for column in columns if "=" not in column]
    names = {name.lower(): name for name in wanted}
    chosen: dict[str, str] = {}
    for ours, _, theirs in (column.partition("=") for column in columns if "=" in column):
        if (ours := ours.strip().lower()) not in names:
            raise InputError(
                f"--columns: nothing is read as {ours!r}.{suggestion(ours, names)} "
                f"The choices are: {', '.join(wanted)}."
            )
        chosen[theirs.strip()] = names[ours]
    others = {name: also for name, also in wanted.items() if name not in chosen.values()}
    required = dict.fromkeys(chosen, ())
    table = read_table(path, required, others, headerless=listed, text=text, max_lines=MAX_LINES)
    table.rename(chosen)

    if listed and listed[: len(table.header)] == table.header != listed:
        raise InputError(
            f"{path}: has {len(table.header)} columns, but --columns lists {len(listed)}; "
            "list them as they are in the file."
        )
    missing = [
        " or ".join(way for way in ways if way not in _RARE_SIZES)
        for ways in needs
        if not any(all(name in table for name in way.split(" and ")) for way in ways)
    ]
    if missing:
        cure = (
            "Add them, or say which of its columns hold them, as in --columns submit=QueuedAt"
            if table.index
            else "If it has no header, list its columns in order with --columns"
        )
        raise InputError(f"{path}: missing columns: {'; '.join(missing)}. {cure}.")
    return table


def size_column(table: InputTable, nodes: list[str], cpus: list[str], size_in: str | None) -> str:
    """The column that gives a job's size: nodes if there is a choice, unless CPUs are asked for."""
    ways = {None: nodes + cpus, "nodes": nodes, "cpus": cpus}[size_in]
    for name in ways:
        if name in table:
            return name
    raise InputError(
        f"{table.path}: missing column: {' or '.join(ways)}, which sizes in {size_in} need."
    )


def now_used(notes: Sequence[str], names: Collection[str]) -> list[str]:
    """The notes, with these columns, in lower case, struck from those that were not used."""
    kept = []
    for note in notes:
        if not note.startswith(UNUSED):
            kept.append(note)
        elif left := [n for n in note[len(UNUSED) : -1].split(", ") if n.lower() not in names]:
            kept.append(f"{UNUSED}{', '.join(left)}.")
    return kept


def unused_columns(
    table: InputTable, ignored: Collection[str] = (), also_read: Collection[str] = ()
) -> list[str]:
    """A note that lists the columns that nothing is read from, if there are any."""
    used = {at for name, at in table.index.items() if name not in ignored}
    used |= {table.header.index(name) for name in also_read}
    names = [name[:60] for at, name in enumerate(table.header) if name and at not in used]
    more = " and more" * (len(names) > _MOST_NAMED)
    return [f"{UNUSED}{', '.join(names[:_MOST_NAMED])}{more}."] * bool(names)


def could_be_serial_dates(jobs: Sequence[JobSpec]) -> bool:
    """Whether the submissions look like dates that a spreadsheet saved as numbers of days."""
    low, high = _SERIAL_DAYS
    return all(low < job.submit < high for job in jobs) and any(job.submit % 1 for job in jobs)
