"""The table of jobs that every metric reads, and the windows of time that it is cut to."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import compress
from math import isfinite, isnan
from typing import Any, NamedTuple, Protocol, TypeAlias

from noctule.metrics.courses import MEAN_NODES, SUSPENDED_TIME
from noctule.model.errors import InputError
from noctule.model.record import WEIGHTS
from noctule.model.units import format_duration

Window: TypeAlias = tuple[float, float]
"""The seconds `[start, end)` on the simulation's clock."""


class Columns(Protocol):
    """A DataFrame, or a dict of lists, with the column names of Batsim's `jobs.csv`."""

    def __getitem__(self, name: str, /) -> Iterable[Any]: ...
    def __contains__(self, name: object, /) -> bool: ...


class Schedule(NamedTuple):
    """What ran, one entry per job or per attempt. Built once, it spares each metric that work."""

    submit: Sequence[float]
    start: Sequence[float]
    end: Sequence[float]
    size: Sequence[int]
    useful: Sequence[float] | None = None
    """Seconds of work that were kept; None if all of it was."""
    backfilled: Sequence[bool] | None = None
    """None if the scheduler did not say."""
    dominant: Sequence[float] | None = None
    used: Sequence[float] | None = None
    """As in `Weights`; None where jobs hold whole nodes."""
    suspended: Sequence[float] | None = None
    """Seconds between its start and its end in which it did not run; None if there were none."""

    @property
    def widths(self) -> Sequence[float]:
        """The nodes by which each entry weighs among the jobs."""
        return self.size if self.dominant is None else self.dominant

    @property
    def loads(self) -> Sequence[float]:
        """The nodes by which each entry weighs in the utilization."""
        return self.size if self.used is None else self.used

    def where(self, keep: Sequence[bool]) -> "Schedule":
        """The entries whose flag in `keep` is set."""
        columns: list[Any] = [None if c is None else list(compress(c, keep)) for c in self]
        return Schedule(*columns)


JobTable: TypeAlias = Schedule | Columns


def schedule_of(jobs: JobTable, window: Window | None = None) -> Schedule:
    """The jobs that ran, or those of them that were submitted in `window`."""
    ran = jobs if isinstance(jobs, Schedule) else _from_columns(jobs)
    if window is None:
        return ran
    first, last = checked(window)
    return ran.where([first <= submit < last for submit in ran.submit])


def trimmed_window(submissions: Iterable[float], trim: float = 0.1) -> Window:
    """From the first submission to the last, less the share `trim` at each end.

    That leaves out the warm-up on an empty machine, and the drain when nothing more arrives.

    >>> trimmed_window([100, 300, 1100])
    (200.0, 1000.0)
    """
    if not 0 <= trim < 0.5:
        raise InputError(f"trim is {trim:g}; give a share from 0 to under 0.5, such as 0.1.")
    times = list(submissions)
    first, last = min(times, default=0.0), max(times, default=0.0)
    cut = trim * (last - first)
    return first + cut, last - cut


def chosen_window(
    submissions: Iterable[float], window: Window | None, trim: float
) -> Window | None:
    """The window that the settings `window` and `trim` ask for; None for the whole run."""
    if window is None:
        return trimmed_window(submissions, trim) if trim else None
    if trim:
        raise InputError("window and trim both choose what is measured; give only one of them.")
    return checked(window, may_be_instant=False)


def overhang(window: Window, run: Window) -> Iterator[str]:
    """A warning, if over a hundredth of the window lies outside the run and so counts as idle."""
    first, last = (own if isfinite(own) else end for own, end in zip(window, run, strict=True))
    inside = max(min(last, run[1]) - max(first, run[0]), 0.0)
    if inside < 0.99 * (last - first):
        yield (
            f"{1 - inside / (last - first):.0%} of the window lies outside the run, which goes "
            f"from {format_duration(run[0])} to {format_duration(run[1])}. That time counts as "
            "idle, and lowers the utilization."
        )


def checked(window: Window, *, may_be_instant: bool = True) -> Window:
    """Trimming a workload whose jobs all arrive at once leaves an instant, which holds nothing."""
    if not (window[0] < window[1] or (may_be_instant and window[0] == window[1])):
        raise InputError(
            f"the window from {window[0]:g} s to {window[1]:g} s is empty; "
            "give its start first, then a later end."
        )
    return window


def has_run(jobs: Columns) -> list[bool]:
    start, end = _numbers(jobs, "starting_time"), _numbers(jobs, "finish_time")
    ran = [s >= 0 and e >= 0 for s, e in zip(start, end, strict=True)]  # NaN and -1 both fail
    if "final_state" in jobs:
        states = jobs["final_state"]
        ran = [r and state != "REJECTED" for r, state in zip(ran, states, strict=True)]
    return ran


def _from_columns(jobs: Columns) -> Schedule:
    start, end = _numbers(jobs, "starting_time"), _numbers(jobs, "finish_time")
    useful = backfilled = None
    if "useful_time" in jobs:
        useful = _numbers(jobs, "useful_time")
    elif "success" in jobs:
        rows = zip(start, end, _numbers(jobs, "success"), strict=True)
        useful = [e - s if success == 1 else 0.0 for s, e, success in rows]
    if "backfilled" in jobs:
        flags = _numbers(jobs, "backfilled")
        if not all(map(isnan, flags)):
            backfilled = [flag == 1 for flag in flags]
    held = "proc_alloc" if "proc_alloc" in jobs else "requested_number_of_resources"
    size = [int(q) if q > 0 else 0 for q in _numbers(jobs, held)]
    submit = _numbers(jobs, "submission_time")
    names = *WEIGHTS, MEAN_NODES, SUSPENDED_TIME
    dominant, used, mean, suspended = (_numbers(jobs, n) if n in jobs else None for n in names)
    ran = Schedule(submit, start, end, size, useful, backfilled, dominant or mean, used, suspended)
    return ran.where(has_run(jobs))


def _numbers(jobs: Columns, name: str) -> list[float]:
    """A column as floats, with NaN for whatever stands for an empty cell: None, "" or `pd.NA`."""
    if name not in jobs:
        raise InputError(f"the table of jobs has no column {name!r}; name it as Batsim does.")
    return [
        float(cell) if hasattr(cell, "__float__") or _is_text(cell) else _NAN for cell in jobs[name]
    ]


def _is_text(cell: object) -> bool:
    return isinstance(cell, str) and cell != ""


_NAN = float("nan")
