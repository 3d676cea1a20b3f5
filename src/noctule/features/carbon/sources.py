"""The run's series: shown to the policy as it runs, and accounted when it is over."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from noctule.core.agent import Agent
from noctule.core.cluster import Cluster
from noctule.core.signals import Signal
from noctule.features.carbon import accounts
from noctule.features.carbon.kinds import Kind
from noctule.features.carbon.placing import moment
from noctule.features.carbon.settings import REPEAT, START_DATE
from noctule.metrics.machine import bounded_window
from noctule.metrics.schedule import Window, chosen_window
from noctule.model.calendar import Calendar
from noctule.model.errors import InputError
from noctule.model.record import Record, Table
from noctule.model.series import Series


class Source(NamedTuple):
    kind: Kind
    path: str | Path
    series: Series
    forecast: Series | None
    gaps: Sequence[Window]


class Sources(Agent):
    def __init__(
        self,
        sources: Sequence[Source],
        calendar: Calendar | None,
        window: Window | None,
        trim: float,
    ) -> None:
        self._sources, self._calendar, self._window, self._trim = sources, calendar, window, trim

    def on_begin(self, cluster: Cluster) -> None:
        cluster.calendar = self._calendar
        if self._sources:
            cluster.record.draws = {}
        for source in self._sources:
            setattr(cluster, source.kind.name, Signal(cluster, source.series, source.forecast))

    def check_cover(self, first: float, last: float, until: str = "") -> None:
        def period(start: float, end: float, word: str = "") -> str:
            return f"from {moment(start, self._calendar)} to {word}{moment(end, self._calendar)}"

        for _, path, series, _, gaps in self._sources:
            run = f"the run goes {period(first, last, until)}"
            if not series.repeats and (first < series.start or last > series.end + 1e-6):
                raise InputError(
                    f"{path}: goes {period(series.start, series.end)}, but {run}. Give a longer "
                    f"series, move the run with {START_DATE.flag}, or add {REPEAT.flag}."
                )
            for start, end in gaps:
                if series.repeats or (start < last and first < end):
                    raise InputError(
                        f"{path}: has no values {period(start, end)}, and {run}. Fill them in, or "
                        "keep only the rows on one side."
                    )

    def write(self, record: Record) -> None:
        """After the account of energy has written its trace."""
        if not self._sources or not (power := record.tables.get("power")):
            return
        first, last = power.rows[0][0], power.rows[-1][0]
        if first < last:
            self.check_cover(first, last)
        asked = chosen_window([job.submit for job in record.jobs], self._window, self._trim)
        window = bounded_window(asked, [first], [last])
        for kind, _, series, _, _ in self._sources:
            record.figures |= accounts.machine_figures(kind, series, power.rows, window)
            record.columns[kind.total] = accounts.job_totals(kind, series, record)
            rows = zip(*series.steps(first, last), strict=True)
            record.tables[kind.name] = Table(("time", kind.column), list(rows), finite=True)
        if any(job.user for job in record.jobs):
            columns = [source.kind.total for source in self._sources]
            record.tables[accounts.USERS] = accounts.user_table(record, columns)
