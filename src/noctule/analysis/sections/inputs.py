"""The counts of jobs and the settings, which close a report."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from noctule.charts.page import Page
from noctule.charts.results import Results
from noctule.metrics.labels import Metric

_COUNTS = ("nodes", "jobs", "jobs_in_window", "rejected", "timed_out", "killed", "failed")


def add_section(page: Page, runs: Sequence[Results], table: pd.DataFrame) -> None:
    page.heading("Jobs and settings")
    counts = table[[key for key in _COUNTS if key in table]].reset_index()
    for key, verb in (("dropped", "Rows dropped"), ("changed", "Rows changed")):
        for reason in dict.fromkeys(reason for run in runs for reason in run.summary.get(key, ())):
            counts[f"{verb}: {reason}"] = [run.summary.get(key, {}).get(reason, 0) for run in runs]
    caption = "Jobs that were killed or reached their limit count in the metrics up to that moment."
    page.table("job-counts", counts, caption, columns={"run": Metric("Count")}, transpose=True)
    settings = pd.DataFrame([_settings(run) for run in runs]).fillna("")
    columns = {str(key): Metric(str(key)) for key in settings} | {"run": Metric("Setting")}
    caption = "The settings of each run"
    page.table("settings", settings, caption, columns=columns, transpose=True, folded=True)


def _settings(run: Results) -> dict[str, str]:
    """Text, and without the folders of the author's machine, since the page will travel."""
    settings: Mapping[str, Any] = run.manifest.get("settings") or {"file": run.path}
    texts = {key: _as_text(value) for key, value in settings.items() if value is not None}
    return {"run": run.name, **texts}


def _as_text(setting: object) -> str:
    if isinstance(setting, list):
        return ", ".join(map(_as_text, setting))
    text = str(setting)
    return Path(text).name if Path(text).is_absolute() else text
