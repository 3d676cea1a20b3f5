"""After the run: the trace of power, and the figures of energy that come from it."""

import csv
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from math import inf

from noctule.features.energy.account import Account
from noctule.features.energy.hardware import MICRO
from noctule.features.energy.limits import UNCAPPED
from noctule.features.energy.metrics import POWER_COLUMNS, Rows, cap_figures, energy_figures, within
from noctule.features.energy.settings import RUN_NOISE
from noctule.features.energy.steps import Changes
from noctule.formats.batsim_outputs import read_outputs
from noctule.metrics.machine import bounded_window
from noctule.metrics.schedule import Window
from noctule.model.job import Attempt, profile_of, spec_of
from noctule.model.nodeset import NodeSet
from noctule.model.profiles import Delay
from noctule.model.record import Record, Table
from noctule.plugin.assembly import Assembly
from noctule.plugin.basics import measured_window

_BATSIM = "batsim/out"
_BATSIM_TRACE = f"{_BATSIM}_consumed_energy.csv"
_SHORTEST = 1e-3
"""Seconds. Between two rows that are closer, Batsim's rounding hides the power."""
_AGREEMENT = 0.01
_TIMED = (Delay, type(None))


class Figures:
    def __init__(self, assembly: Assembly, account: Account, cap: Changes | None) -> None:
        self._settings, self._account, self._cap = assembly.settings, account, cap

    def write(self, record: Record) -> None:
        attempts = [attempt for job in record.jobs for attempt in job.attempts]
        rows: Rows = self._account.nodes.trace()
        if computed := [a for a in attempts if not isinstance(profile_of(a), _TIMED)]:
            rows = _at_true_load(record, rows, computed)
        if cut := {a.job for a in attempts if profile_of(a) is None and _has_steps(a)}:
            record.warnings.append(
                f"The energy of {len(cut):,} jobs whose profile runs as a program is an upper "
                "bound: their nodes count as fully loaded, in delays and transfers too."
            )
        submissions, ends = [job.submit for job in record.jobs], [each.end for each in attempts]
        whole = bounded_window(None, submissions, ends)
        asked = measured_window(self._settings, record.jobs)
        window = bounded_window(asked, [whole[0]], [whole[1]])
        record.tables["power"] = Table(POWER_COLUMNS, within(rows, whole), finite=True)

        for name in "energy_joules", "busy_joules", "idle_joules", "switching_joules", "off_joules":
            record.figures.pop(name, None)  # the engine's, which cover no window
        first, last = asked or (-inf, inf)
        ran = [job for job in record.jobs if job.attempts and first <= job.submit < last]
        figures = energy_figures(rows, window)
        counted = [each for job in ran for each in job.attempts] if asked else attempts
        joules = sum([attempt.energy or 0.0 for attempt in counted])
        figures["mean_job_joules"] = joules / len(ran) if ran else None
        if self._account.task_joules:
            figures["best_effort_joules"] = self._account.task_joules
            if asked or _harvests_beyond(record, whole):
                record.warnings.append(
                    "The energy of best-effort tasks covers the whole harvest, which reaches "
                    "beyond the time that the other figures of energy cover."
                )
        if self._cap:
            cap = [(time, inf if each == UNCAPPED else each / MICRO) for time, each in self._cap]
            record.tables["power_cap"] = Table(("time", "watts"), list(within(cap, whole)))
            figures |= cap_figures(rows, cap, window)
        if _BATSIM_TRACE in record.files and attempts:
            figures["batsim_joules"] = self._compare(record, rows, whole)
        record.figures = figures | record.figures

    def _compare(self, record: Record, rows: Rows, whole: Window) -> float:
        theirs = _batsim_joules(record, whole[0])
        joules = energy_figures(rows, whole)["energy_joules"] or 0.0
        if abs(theirs - joules) > _AGREEMENT * joules + 1 and not self._settings[RUN_NOISE]:
            record.warnings.append(
                f"Batsim's own meter gives {theirs:,.0f} J, and Noctule {joules:,.0f} J. Batsim "
                "has to switch off the nodes that begin asleep, and loads only one core of each "
                "node if a run time spans several speeds, or in version 5."
            )
        return theirs


def _has_steps(attempt: Attempt) -> bool:
    return not isinstance(spec_of(attempt.job).profile, Delay)


def _harvests_beyond(record: Record, jobs: Window) -> bool:
    beyond = jobs[0] + record.figures.get("harvest_window_end", 0.0) - jobs[1]
    return bool(beyond > _AGREEMENT * (jobs[1] - jobs[0]))


def _at_true_load(record: Record, rows: Rows, computed: Sequence[Attempt]) -> Rows:
    """Only the simulator knows how much jobs that compute and communicate load their nodes."""
    if "power" in record.tables:
        metered = {row[0]: row[1] for row in record.tables["power"].rows}
    elif _BATSIM_TRACE in record.files:
        metered = _batsim_watts(record.files[_BATSIM_TRACE])
        _take_batsim_energies(record, computed)
    else:
        record.warnings.append(
            f"The energy of {len(computed):,} attempts that compute by a profile is an upper "
            "bound: without Batsim's own meter, their nodes count as fully loaded."
        )
        return rows
    ours = {row[0]: row for row in rows}
    merged, row, total = [], rows[0], rows[0][1]
    for time in sorted(ours.keys() | metered.keys()):
        row, total = ours.get(time, row), metered.get(time, total)
        rest = row[1] - row[2]
        busy = round(min(max(total - rest, 0.0), row[2]), 6)
        merged.append((time, round(rest + busy, 6), busy, *row[3:]))
    return merged


def _batsim_joules(record: Record, first_submission: float) -> float:
    """Batsim's total starts at the first job of a workload file, and at time 0 if none came."""
    total = read_outputs(record.files, _BATSIM).consumed_joules
    trace = record.files[_BATSIM_TRACE]
    entries = csv.DictReader(trace.decode().splitlines())
    ends = [float(row["energy"]) for row in entries if row["event_type"] == "e"]
    if not ends or total < ends[-1] or not (watts := _batsim_watts(trace)):
        return total
    before = within(list(watts.items()), (0.0, first_submission))
    return ends[-1] - sum((end - start) * power for (start, power), (end, _) in pairwise(before))


def _batsim_watts(content: bytes) -> dict[float, float]:
    """The mean power from each row of Batsim's energy file to the next."""
    watts: dict[float, float] = {}
    since = before = 0.0
    for row in csv.DictReader(content.decode().splitlines()):
        time, joules = float(row["time"]), float(row["energy"])
        if time - since >= _SHORTEST:
            watts[since] = (joules - before) / (time - since)
            since, before = time, joules
    return watts


def _take_batsim_energies(record: Record, attempts: Sequence[Attempt]) -> None:
    """Batsim has its own names for attempts, so find each by its nodes and its start."""
    by_nodes: dict[NodeSet | None, list[tuple[float, float]]] = defaultdict(list)
    for row in read_outputs(record.files, _BATSIM).jobs:
        if row.nodes is not None:
            by_nodes[row.nodes].append((row.start, row.energy or 0.0))
    for runs in by_nodes.values():
        runs.sort()
    for attempt in attempts:
        runs = by_nodes[attempt.nodes]
        at = bisect_left(runs, (attempt.start,))
        if attempt.start < attempt.end and (near := runs[max(at - 1, 0) : at + 1]):
            attempt.energy = min(near, key=lambda run: abs(run[0] - attempt.start))[1]
