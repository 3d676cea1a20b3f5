"""Make an export's folder on a login node, with Slurm's read-only commands."""

import getpass
import os
import re
import secrets
import subprocess
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from pathlib import Path

from noctule.features.slurm.aliases import Aliases
from noctule.features.slurm.export_conf import conf_lines
from noctule.features.slurm.folder import BEGINNING
from noctule.formats.slurm_conf import SlurmConf, read_slurm_conf
from noctule.formats.tres import memory_option
from noctule.formats.writing import whole_folder
from noctule.model.errors import InputError, as_input_error

COMMAND = "slurm export"
SLICE = timedelta(days=1)
_PATIENCE = 900
"""Seconds for one command."""
_JOB_COLUMNS = (
    *("JobID", "JobName", "User", "Account", "Partition", "QOS", "Submit", "Eligible", "Start"),
    *("End", "Elapsed", "Suspended", "Timelimit", "NNodes", "NCPUS", "State", "ReqMem", "ReqTRES"),
    *("AllocTRES", "NodeList", "Constraints", "Priority", "Reservation", "SubmitLine"),
)
_ONE_ROW = ("JobID", "Submit", "Start", "NodeList", "NCPUS")
"""What tells the rows of a requeued or resized job apart."""
_ASSOC = (
    "format=Cluster,Account,User,ParentName,Partition,Share,Priority,GrpJobs,GrpTRES,GrpSubmit,"
    "GrpTRESMins,GrpTRESRunMins,GrpWall,MaxJobs,MaxTRES,MaxTRESPerNode,MaxTRESMins,MaxSubmit,"
    "MaxWall,QOS,DefaultQOS"
)
_KINDS = {
    **{kind: kind for kind in ("user", "account", "partition", "qos", "cluster")},
    "parentname": "account",
    "par name": "account",
    "def qos": "qos",
    "preempt": "qos",
    **dict.fromkeys(("constraints", "avail_features"), "feature"),
}
"""The columns that hold names, or lists of them."""
_OF_SLURMS_WORDS = ("jobid", "flags", "preemptmode", "reqmem", "timelimit")
_PLAIN = re.compile(r"[\d:.T+-]*|None|Unknown|parent|INVALID")


@dataclass
class Export:
    """`skipped` has the reason for each file that is missing."""

    rows: int = 0
    files: list[str] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)


def export_slurm(
    out: Path,
    since: datetime,
    until: datetime,
    *,
    keep_names: bool = False,
    overwrite: bool = False,
    progress: Callable[[int, int], object] | None = None,
) -> Export:
    """Only the jobs are needed. Any other part that cannot be read is skipped."""
    until = min(until, datetime.now(UTC))
    if since >= until:
        raise InputError("--since must be in the past, and before --until. Dates are in UTC.")
    done, aliases = Export(), Aliases(keep_names)
    with whole_folder(out, COMMAND, overwrite=overwrite) as folder:

        def write(name: str, lines: Iterable[str]) -> None:
            with (folder / name).open("w", encoding="utf-8") as file:
                file.writelines(line + "\n" for line in lines)
            done.files.append(name)

        known = _output("sacct", "--helpformat").lower().split()
        columns = [name for name in _JOB_COLUMNS if name.lower() in known]
        try:
            conf = _conf()
            write("slurm.conf", list(conf_lines(conf, aliases)))
        except InputError as error:
            conf, done.skipped["slurm.conf"] = SlurmConf(Path()), str(error)
        done.warnings += [
            f"slurm.conf lacks the keys of Include {name}, which is not on this node."
            for name in conf.missing or ()
        ]
        private = _private_data(conf)
        if "jobs" in private:
            raise InputError(
                "Slurm shows you only your own jobs (PrivateData=jobs), which would make the "
                "machine look idle. Export as root, or as an operator of Slurm."
            )
        write("jobs.sacct", _jobs(columns, since, until, aliases, done, progress))
        if not done.rows:
            raise InputError(
                f"sacct has no job from {_date(since)} to {_date(until)} UTC; give an earlier "
                "--since."
            )
        for name, (command, hidden_by, kind) in _tables(conf, since, until).items():
            try:
                if hidden := private.intersection(hidden_by):
                    raise InputError(f"PrivateData={min(hidden)} hides it from you.")
                write(name, _table(command, aliases, kind))
            except InputError as error:
                done.skipped[name] = str(error)
        write(BEGINNING, [_date(since)])
    return done


def _tables(
    conf: SlurmConf, since: datetime, until: datetime
) -> dict[str, tuple[list[str], list[str], str]]:
    """Each file's command, the `PrivateData` that cuts it short, and what its `Name` is of."""
    show, period = ["sacctmgr", "-P", "show"], [f"start={_date(since)}", f"end={_date(until)}"]
    here = [f"cluster={name}"] if (name := conf.options.get("clustername")) else []
    events = ["event", *here, *period, "event=node", "format=NodeName,TimeStart,TimeEnd,State"]
    reserved = ["reservation", *here, *period, "format=Name,TimeStart,TimeEnd,NodeName,TRES,Flags"]
    return {
        "sinfo.txt": (["sinfo", "--all", "-N", "-o", "%N|%P|%c|%m|%G|%f|%T"], ["nodes"], ""),
        "assoc.txt": ([*show, "assoc", *here, _ASSOC], ["users", "accounts"], ""),
        "qos.txt": ([*show, "qos"], [], "qos"),
        "events.txt": ([*show, *events], ["events"], ""),
        "reservations.txt": ([*show, *reserved], ["reservations"], "reservation"),
    }


def _jobs(
    columns: Sequence[str],
    since: datetime,
    until: datetime,
    aliases: Aliases,
    done: Export,
    progress: Callable[[int, int], object] | None,
) -> Iterator[str]:
    yield "|".join(columns)
    count = -((since - until) // SLICE)
    edges = [*(since + at * SLICE for at in range(count)), until]
    # Free text may hold any separator and line breaks, so each cell ends with a mark that none has.
    mark, width = f"<{secrets.token_hex(6)}>", len(columns)
    before: set[tuple[str, ...]] = set()
    for number, (start, end) in enumerate(pairwise(edges), 1):
        *cells, rest = _output(
            *("sacct", "--allusers", "--duplicates", "--allocations", "--noconvert", "--noheader"),
            *("--parsable", f"--delimiter={mark}", f"--format={','.join(columns)}"),
            *(f"--starttime={_date(start)}", f"--endtime={_date(end)}"),
        ).split(mark)
        if rest.strip() or len(cells) % width:
            raise InputError(f"sacct did not print the {width} columns that it was asked for.")
        seen = set()
        for at in range(0, len(cells), width):
            row = dict(zip(columns, map(str.strip, cells[at : at + width]), strict=True))
            seen.add(key := tuple(row[name] for name in _ONE_ROW))
            if key not in before:  # a job is in every slice in which it waited or ran
                done.rows += 1
                yield "|".join(_cell(name, text, aliases) for name, text in row.items())
        before = seen
        if progress:
            progress(number, count)


def _table(command: Sequence[str], aliases: Aliases, kind: str) -> list[str]:
    rows = [line.split("|") for line in _output(*command).splitlines()]
    if not rows or any(len(row) != len(rows[0]) for row in rows):
        raise InputError(f"{command[0]} printed no table that can be split into its columns.")
    header = rows.pop(0)
    columns = [kind if name == "Name" else name for name in header]
    return ["|".join(header)] + [
        "|".join(_cell(name, text, aliases) for name, text in zip(columns, row, strict=True))
        for row in rows
    ]


def _cell(column: str, text: str, aliases: Aliases) -> str:
    """Of a column that is not known here, only numbers and dates stay."""
    if not text or (column := column.lower()) in _OF_SLURMS_WORDS:
        return text
    if column in _KINDS:
        # The bar of a constraint would end the cell, and the reader mends that for this column.
        return aliases.each(_KINDS[column], text)
    if "tres" in column:
        return aliases.tres(text)
    match column:
        case "jobname" | "reservation":
            return aliases.one(column.removesuffix("name"), text).replace("|", "_")
        case "nodelist" | "nodename":
            with as_input_error("Slurm's output"):
                return aliases.nodes(text)
        case "gres":
            return aliases.gres(text)
        case "state":  # as in CANCELLED by 1234
            return text.partition(" ")[0]
        case "submitline":  # which alone tells how memory was asked for
            option = {"cpu": "--mem-per-cpu", "node": "--mem"}.get(memory_option(text))
            return f"sbatch {option}=..." if option else ""
    return text if _PLAIN.fullmatch(text) else ""


def _conf() -> SlurmConf:
    if not (named := os.environ.get("SLURM_CONF")):
        named = _shown("SLURM_CONF", "scontrol")
    # A node without a configuration of its own has the controller's in the second place.
    for path in Path(named), Path("/run/slurm/conf/slurm.conf"):
        if os.path.isfile(path):
            return read_slurm_conf(path, skip_missing=True)
    raise InputError(f"{named or 'It'} is not on this node; set SLURM_CONF to a copy.")


def _private_data(conf: SlurmConf) -> set[str]:
    """What Slurm would cut down to the user's own rows, and not say so."""
    user = getpass.getuser()
    if os.geteuid() == 0 or user == conf.options.get("slurmuser"):
        return set()
    try:
        level = _output("sacctmgr", "-nP", "show", "user", f"name={user}", "format=AdminLevel")
        if level.strip().lower() in ("operator", "administrator"):
            return set()
        private = _shown("PrivateData", "sacctmgr")
    except InputError:
        private = conf.options.get("privatedata", "")
    return set(private.lower().split(","))


def _shown(key: str, program: str) -> str:
    found = re.search(rf"^{key} *= *(\S+)", _output(program, "show", "config"), re.MULTILINE)
    return found[1] if found else ""


def _output(*command: str) -> str:
    # The user's own defaults would change the columns, the dates or the choice of rows.
    own = ("SACCT_", "SINFO_", "SLURM_TIME_FORMAT")
    environment = {k: v for k, v in os.environ.items() if not k.startswith(own)} | {"TZ": "UTC"}
    try:
        ended = subprocess.run(
            command,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=_PATIENCE,
            check=False,
        )
    except OSError as error:
        raise InputError(
            f"{command[0]} cannot be run ({error.strerror}); export on a login node of the cluster."
        ) from None
    except subprocess.TimeoutExpired:
        raise InputError(f"{command[0]} gave no answer in {_PATIENCE} s; try later.") from None
    # Slurm's commands may report an error and still end with 0.
    if ended.returncode or ("error" in ended.stderr.lower() and not ended.stdout.strip()):
        said = ended.stderr.strip().splitlines() or [f"it ended with {ended.returncode}"]
        raise InputError(f"{command[0]} failed: {said[-1].strip()[:200].rstrip('.')}.")
    return ended.stdout


def _date(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%dT%H:%M:%S}"
