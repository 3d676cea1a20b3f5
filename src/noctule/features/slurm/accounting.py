"""The tables that `sacctmgr` prints: associations, QOS, events and reservations."""

import re
from collections.abc import Iterator, Mapping, Sequence
from math import inf
from pathlib import Path
from typing import NamedTuple

from noctule.features.slurm.config import check_key, named
from noctule.features.slurm.settings import Change
from noctule.features.slurm.site import Association, Associations, Caps, Period, Qos
from noctule.features.slurm.values import amounts, cap, read, seconds, words
from noctule.formats.cells import decimal_mark
from noctule.formats.files import read_text
from noctule.formats.node_lists import expand
from noctule.formats.tables import Row, read_table
from noctule.model.calendar import UNIX_TIME_FROM, Calendar
from noctule.model.errors import InputError, as_input_error, first_few
from noctule.plugin.settings import non_negative

_SHARED_LIMITS = ("GrpJobs", "GrpTRES", "GrpSubmit", "MaxTRES", "MaxTRESPerNode", "MaxWall")
ASSOC_LIMITS = (*_SHARED_LIMITS, "MaxJobs", "MaxSubmit")
QOS_LIMITS = (
    *(*_SHARED_LIMITS, "MinTRES"),
    *(f"Max{what}{whose}" for what in ("Jobs", "TRES", "Submit") for whose in ("PU", "PA")),
)
_UNMODELLED = (
    *("GrpTRESMins", "GrpTRESRunMins", "GrpWall", "MaxTRESMins", "Preempt", "UsageThres"),
    *("GrpJobsAccrue", "MaxJobsAccrue", "MaxJobsAccruePU", "MaxJobsAccruePA", "MinPrioThres"),
    *("MaxTRESRunMinsPU", "MaxTRESRunMinsPA"),
)
_OTHER_NAMES = {
    "Share": ["Shares", "Fairshare"],
    "ParentName": ["Par Name", "Parent"],
    "DefaultQOS": ["Def QOS"],
    "MaxTRES": ["MaxTRESPerJob"],
    "MaxWall": ["MaxWallDurationPerJob"],
    "GrpSubmit": ["GrpSubmitJobs"],
    "MaxSubmit": ["MaxSubmitJobs"],
    **{
        f"Max{what}P{whose[0]}": [f"Max{long}Per{whose}"]
        for what, long in (("Jobs", "Jobs"), ("TRES", "TRES"), ("Submit", "SubmitJobs"))
        for whose in ("User", "Account")
    },
}
_USUAL = ("id", "qos", "gracetime", "preemptexempttime", "preemptmode")
"""Columns that every export has, and that bear on nothing here."""
_FLAGS = (
    *("overpartqos", "partitiontimelimit", "partitionmaxnodes", "partitionminnodes"),
    "denyonlimit",
)
_COUNTED = ("cpu", "mem", "node", "billing", "gres/gpu")


class Line(NamedTuple):
    """One row, by its columns' names in lower case."""

    place: str
    cells: dict[str, str]

    def name(self, column: str) -> str:
        return self.cells.get(column, "").lower()


def spelled(change: Change) -> Change:
    """With the name of its table's column for its key."""
    keys = {other.lower(): own.lower() for own, others in _OTHER_NAMES.items() for other in others}
    return change._replace(key=keys.get(change.key, change.key))


class Accounting:
    """
    Attributes:
        unmodelled: What the tables set, and the model leaves out.
        notes: Sentences for the user.
    """

    def __init__(self, changes: Sequence[Change]) -> None:
        self._changes = list(map(spelled, changes))
        self.unmodelled: list[str] = []
        self.notes: list[str] = []

    def qos(self, path: Path | None, in_log: set[str]) -> dict[str, Qos]:
        keys = ("Priority", "UsageFactor", "Flags", *QOS_LIMITS)
        lines = self._lines(path, ["Name"], keys)
        absent = in_log - {line.name("name") for line in lines}
        lines += [Line("the log", {"name": name}) for name in sorted(absent)]
        if path and lines and absent:
            self.notes.append(f"{path.name} lacks the QOS {', '.join(sorted(absent))}: no limits.")
        self._change(lines, "qos", "name", keys)
        found = {}
        for line in lines:
            name, flags = line.name("name"), frozenset(words(line.name("flags")))
            self.unmodelled += [f"{flag} of the QOS {name}" for flag in sorted(flags - {*_FLAGS})]
            found[name] = Qos(
                name,
                read(line.cells, "Priority", non_negative, 0.0, line.place),
                read(line.cells, "UsageFactor", _factor, 1.0, line.place),
                flags,
                self._caps(line, QOS_LIMITS, f"the QOS {name}"),
            )
        return found

    def associations(
        self, path: Path | None, cluster: str, in_log: set[tuple[str, str]]
    ) -> Associations:
        """`in_log` has each account, which may be empty, with each of its users."""
        keys = ("Share", "Priority", "DefaultQOS", *ASSOC_LIMITS)
        lines = self._lines(
            path, ["Account"], ("Cluster", "User", "ParentName", "Partition", *keys)
        )
        lines = [line for line in lines if line.name("cluster") == cluster.lower()] or lines
        known = {(line.name("account"), line.name("user")) for line in lines}
        users = {user for _, user in known}
        absent = {(a or "root", user) for a, user in in_log if a or user not in users} - known
        if lines and absent:
            self.notes.append(
                f"{len(absent):,} of the log's associations, such as {'/'.join(min(absent))}, are "
                f"not in {path and path.name}. Each has one share and no limit of its own."
            )
        absent |= {(account, "") for account, _ in (*absent, *known, ("root", ""))} - known
        lines += [Line("the log", {"account": a, "user": user}) for a, user in sorted(absent)]
        self._change([line for line in lines if not line.name("user")], "account", "account", keys)
        self._change(lines, "user", "user", keys)
        found: Associations = {}
        for line in lines:
            account, user, partition = map(line.name, ("account", "user", "partition"))
            is_parent = line.name("share") == "parent"
            found[account, user, partition] = Association(
                account,
                user,
                partition,
                shares=None if is_parent else read(line.cells, "Share", cap, 1.0, line.place),
                priority=read(line.cells, "Priority", non_negative, None, line.place),
                default_qos=line.name("defaultqos"),
                caps=self._caps(line, ASSOC_LIMITS, user or account),
            )
        parents = {line.name("account"): line for line in lines if not line.name("user")}
        for each in found.values():
            line = parents[each.account]
            above = each.account if each.user else line.name("parentname") or "root"
            if each.user or each.account != "root":
                parent = found.get((above, "", ""), found["root", "", ""])
                if each in parent.lineage():
                    raise InputError(f"{line.place}: {above} is its own ancestor; correct it.")
                each.parent = parent
        return found

    def periods(
        self, path: Path | None, calendar: Calendar | None, ids: Mapping[str, int], *, down: bool
    ) -> list[Period]:
        """Downtime or reservations. One with no end has `math.inf`."""
        if not path or not read_text(path).strip():
            return []
        if calendar is None:
            self.notes.append(f"{path.name} is left out, since the jobs are not at their dates.")
            return []
        required = {"NodeName": ["Nodes"], "TimeStart": ["Start"], "TimeEnd": ["End"]}
        table = read_table(path, required | ({} if down else {"Name": []}), {"State": []})
        periods, strangers = [], set()
        for line, cells in table.records():
            if len(cells) < max(len(table.header) - 1, max(table.index.values()) + 1):
                raise table.wrong_width(line, cells)
            row = Row(table, line, [*cells, ""])  # a Reason may hold the separator
            if down and not _is_down(row.text("State").lower()):
                continue
            with as_input_error(f"{path}, line {line}"):
                names = expand(row.text("NodeName"))
            strangers |= set(names) - ids.keys()
            is_open = row.text("TimeEnd").lower() in ("", "unknown", "none")
            if nodes := sum({1 << ids[name] for name in names if name in ids}):
                end = inf if is_open else _time(row, "TimeEnd", calendar)
                name = row.text("State" if down else "Name").lower() or f"line {line}"
                periods.append(Period(_time(row, "TimeStart", calendar), end, nodes, name))
        if strangers:
            self.notes.append(
                f"{path.name} names {len(strangers):,} nodes that this machine lacks "
                f"({first_few(sorted(strangers))}); they are passed over."
            )
        return periods

    def _lines(self, path: Path | None, required: list[str], others: Sequence[str]) -> list[Line]:
        if not path:
            return []
        if not re.search(r"[\r\n]", read_text(path).strip()):
            self.notes.append(f"{path.name} has no rows, so it sets no share, priority or limit.")
            return []
        wanted = {name: _OTHER_NAMES.get(name, []) for name in (*others, *_UNMODELLED)}
        table = read_table(path, {name: [] for name in required}, wanted)
        rest = [name for at, name in enumerate(table.header) if at not in table.index.values()]
        if rest := [name for name in rest if name and name.lower() not in _USUAL]:
            self.notes.append(f"{path.name}: passed over the columns {', '.join(rest[:30])}.")
        return [
            Line(f"{path}, line {row.line}", {name.lower(): row.text(name) for name in table.index})
            for row in table
        ]

    def _change(self, lines: list[Line], scope: str, column: str, keys: tuple[str, ...]) -> None:
        for change in (change for change in self._changes if change.scope == scope):
            check_key(change, keys)
            names = named(change, [line.name(column) for line in lines])
            for line in (line for line in lines if line.name(column) in names):
                before = line.cells.get(change.key, "") if "tres" in change.key else ""
                line.cells[change.key] = f"{before},{change.value}".lstrip(",")

    def _caps(self, line: Line, limits: Sequence[str], whose: str) -> Caps:
        self.unmodelled += [f"{key} of {whose}" for key in _UNMODELLED if line.name(key.lower())]
        caps = dict(_caps_in(line, limits))
        for limit, resource in [key for key in caps if "TRES" in key[0]]:
            if resource.partition(":")[0] not in _COUNTED:
                self.unmodelled.append(f"{limit} on {resource} of {whose}")
                del caps[limit, resource]
        return {key: most for key, most in caps.items() if most < inf}


def _caps_in(line: Line, limits: Sequence[str]) -> Iterator[tuple[tuple[str, str], float]]:
    for limit in limits:
        if "TRES" in limit:
            for resource, most in read(line.cells, limit, amounts, amounts(""), line.place).items():
                yield (limit, resource), most
        elif limit == "MaxWall":
            yield (limit, "seconds"), read(line.cells, limit, seconds, inf, line.place)
        else:
            yield (limit, "jobs"), read(line.cells, limit, cap, inf, line.place)


def _factor(text: str) -> float:
    return non_negative(text.replace(",", ".") if decimal_mark(text) == "," else text)


def _time(row: Row, column: str, calendar: Calendar) -> float:
    if not row.is_date(column) and row.duration(column) < UNIX_TIME_FROM:
        raise row.error(column, "is no date; write it as 2025-03-01T13:00:00")
    return row.time_in(column, calendar)


def _is_down(state: str) -> bool:
    """A node that is only powered down wakes for a job, and one in maintenance is reserved."""
    state = state.replace("powered_down", "").replace("powering_down", "").replace("power_down", "")
    return not state or any(word in state for word in ("down", "drain", "drng", "fail", "inval"))
