"""The figures of a harvest, kept as totals so that memory does not grow with the tasks."""

from math import fsum, inf

from noctule.metrics.schedule import Window
from noctule.model.job import Attempt, State
from noctule.model.record import Record, Table
from noctule.model.units import format_duration
from noctule.theory.control import Reading, Tracking

ENDED = "end of run"
"""The reason of tasks that the end of the run, or of the harvest, cuts short."""
MAX_ROWS = 20_000
"""Of `harvest.csv`. When it is full, each two rows become one."""
COLUMNS = ("time", "load", "reference", "submitted", "running", "waiting", "target")
_ALONE = 0.05
_SUBMITTED = COLUMNS.index("submitted")


class HarvestAccounts:
    """Node time, task counts and the loop's measures over a window, and the loop's history."""

    def __init__(self, window: Window | None) -> None:
        self._first, self._last = window or (0.0, inf)
        self._useful = self._killed = 0.0
        self._counts = dict.fromkeys(("done", "killed", "cut"), 0)
        self._tracking = Tracking()
        self._samples = self._above = 0
        self._loads = self._references = 0.0
        self._rows: list[list[float]] = []
        self._periods, self._per_row = 0, 1

    def add_task(self, task: Attempt) -> None:
        if task.state is State.SUCCEEDED:
            self._useful += self._inside(task)
            outcome = "done"
        else:
            self._killed += self._inside(task)
            outcome = "cut" if task.reason == ENDED else "killed"
        if self._first < task.end <= self._last and not never_ran(task):
            self._counts[outcome] += 1

    def add_sample(self, time: float, load: float, reference: float) -> None:
        if self._first < time <= self._last:
            self._samples += 1
            self._above += load > reference
            self._loads += load
            self._references += reference

    def add_period(self, time: float, reading: Reading, submitted: int, running: int) -> None:
        load, reference, _, active, target = reading
        if self._first <= time < self._last:
            self._tracking.add(load, reference)
        rows = self._rows
        if self._periods % self._per_row:
            rows[-1][_SUBMITTED] += submitted
        else:
            if len(rows) == MAX_ROWS:
                for kept, dropped in zip(rows[::2], rows[1::2], strict=True):
                    kept[_SUBMITTED] += dropped[_SUBMITTED]
                del rows[1::2]
                self._per_row *= 2
            rows.append([time, load, reference, submitted, running, active - running, target])
        self._periods += 1

    def write(self, record: Record, end: float, *, sensed: bool) -> None:
        """`end` is that of the harvest. Without a `sensed` server, the load has no figures."""
        self._last = max(min(self._last, end), self._first)
        normal = fsum(self._inside(attempt) for job in record.jobs for attempt in job.attempts)
        whole = record.nodes * (self._last - self._first)
        seconds = {"normal": normal, "useful": self._useful, "killed": self._killed}
        seconds["idle"] = max(whole - normal - self._useful - self._killed, 0.0)
        alone = min((job.submit for job in record.jobs), default=0.0) - self._first
        if alone > _ALONE * (self._last - self._first):
            record.warnings.append(
                f"The harvest's figures include {format_duration(alone)} before the first job "
                "is submitted, in which tasks have the whole machine. --window leaves that out."
            )
        figures = record.figures
        figures["harvest_window_start"], figures["harvest_window_end"] = self._first, self._last
        figures |= {f"harvest_{k}_share": v / whole if whole else None for k, v in seconds.items()}
        figures |= {f"harvest_tasks_{outcome}": count for outcome, count in self._counts.items()}
        if sensed:
            samples, tracking = self._samples, self._tracking
            sums = {"mean": self._loads, "reference": self._references, "above": self._above}
            figures |= {
                f"server_load_{k}": v / samples if samples else None for k, v in sums.items()
            }
            for name in ("overshoot", "rapidity", "precision"):
                figures[f"server_load_{name}"] = getattr(tracking, name)
        for at, row in enumerate(self._rows if self._per_row > 1 else ()):
            row[_SUBMITTED] /= min(self._per_row, self._periods - at * self._per_row)
        record.tables["harvest"] = Table(COLUMNS, [*self._rows])

    def _inside(self, attempt: Attempt) -> float:
        start, end = attempt.start, attempt.end
        if start < self._first or end > self._last:
            start, end = max(start, self._first), min(end, self._last)
        seconds = end - start
        return attempt.job.size * seconds if seconds > 0 else 0.0


def never_ran(task: Attempt) -> bool:
    """Whether it lost its node at the instant at which it got it."""
    return task.end == task.start and task.state is not State.SUCCEEDED
