"""A finished run: its summary, its tables, and its folder."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from noctule.formats.run_folder import (
    attempt_columns,
    attempt_rows,
    job_table,
    write_run_folder,
)
from noctule.metrics import own
from noctule.metrics.labels import metric
from noctule.metrics.numbers import format_value
from noctule.model.errors import InputError
from noctule.model.record import Record

if TYPE_CHECKING:
    from pandas import DataFrame

_SHOWN_IF_ANY = ("timed_out", "killed", "failed", "jobs_without_limit")
_USERS_SHOWN = 3


class Summary(dict[str, Any]):
    """The figures of `summary.json`. Printed, it is a table."""

    def __str__(self) -> str:
        rows = []
        for key, value in self.items():
            label, unit, _ = metric(key)
            if key in ("dropped", "changed"):
                rows += [(f"Rows {key}: {why}", format_value(n)) for why, n in value.items()]
            elif isinstance(value, dict):
                shown = list(value.items())[: _USERS_SHOWN if key == "user_shares" else None]
                rows += [(f"{label}: {k}", format_value(v, unit)) for k, v in shown]
            elif key != "warnings" and (value or key not in _SHOWN_IF_ANY):
                rows.append((label, format_value(value, unit)))
        left, right = (max(map(len, column)) for column in zip(*rows, strict=True))
        lines = [f"{label:<{left}}  {value:>{right}}" for label, value in rows]
        return "\n".join(lines + [f"Warning: {text}" for text in self.get("warnings", ())])


class Run:
    """What `simulate` returns.

    Attributes:
        summary: The run's figures, by name.
        manifest: Every setting, the hashes of the inputs and the versions of the packages.
    """

    def __init__(self, record: Record, summary: Summary, manifest: dict[str, Any]) -> None:
        self._record = record
        self.summary = summary
        self.manifest = manifest

    @cached_property
    def jobs(self) -> DataFrame:
        """One row for each job, with the columns of `jobs.csv`."""
        return _frame(*job_table(self._record))

    @cached_property
    def attempts(self) -> DataFrame:
        """One row for each allocation, with the columns of `attempts.csv`."""
        return _frame(attempt_columns(self._record), attempt_rows(self._record))

    @cached_property
    def tables(self) -> dict[str, DataFrame]:
        """The further tables that features recorded, such as power over time."""
        return {name: _frame(t.columns, t.rows) for name, t in self._record.tables.items()}

    def jobset(self) -> Any:
        """The jobs as an evalys `JobSet` that knows the size of the machine."""
        from noctule.charts.loading import load_results

        return load_results(self).jobset()

    def save(self, out: str | Path, *, overwrite: bool = False) -> Path:
        """Write the run's folder. Only another run's folder can be overwritten."""
        write_run_folder(Path(out), self._record, self.summary, self.manifest, overwrite=overwrite)
        return Path(out)

    def _add_own_metrics(self, functions: Sequence[own.Function]) -> None:
        summary, described = self.summary, own.described(functions)
        if taken := [name for name in described if name in summary]:
            raise InputError(f"the run has a figure called {taken[0]}; rename your metric.")
        ends = summary.get("window_start"), summary.get("window_end")
        window: Any = None if None in ends else ends
        summary |= own.measure(functions, self.jobs, summary["nodes"], window)
        self.manifest["own_metrics"] = {name: list(about) for name, about in described.items()}


def _frame(columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> DataFrame:
    from pandas import DataFrame

    return DataFrame(list(rows), columns=list(columns))
