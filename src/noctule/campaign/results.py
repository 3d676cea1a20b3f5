"""A campaign's `results.csv`: a row for each run or window, with its settings and its figures."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from noctule.campaign.folder import Entry, Index, read_outcome
from noctule.campaign.windows import WHOLE, rows_of


def result_table(path: Path, index: Index) -> tuple[list[str], list[list[Any]]]:
    """The columns and rows of `results.csv`: for each run its settings, then its summary."""
    settings = list({name: None for entry in index.runs for name in entry.settings})
    rows = []
    for entry in index.runs:
        outcome = read_outcome(path, entry.run)
        for labels, summary in rows_of(entry.settings, outcome.summary, index.axes):
            figures = dict(flat(summary))
            ending = {"warnings": figures.pop("warnings", ""), "status": outcome.status}
            rows.append((Entry(entry.run, labels), figures, ending | {"error": outcome.error}))
    names = list({name: None for _, figures, _ in rows for name in figures})
    # A figure named like a setting shares its column only if the two agree, as `nodes` does.
    shared = {
        name
        for name in set(names) & set(settings)
        if all(
            name not in figures or entry.settings.get(name, figures[name]) == figures[name]
            for entry, figures, _ in rows
        )
    }
    names = [name for name in names if name not in shared]
    last = ["warnings", "status", "error"]
    columns = [
        "run",
        *(f"setting.{name}" if name in ("run", *last) else name for name in settings),
        *(f"result.{name}" if name in ("run", *settings, *last) else name for name in names),
        *last,
    ]
    return columns, [
        [
            entry.run,
            *(entry.settings.get(n, figures.get(n) if n in shared else None) for n in settings),
            *(figures.get(name, _absent(name, ending["status"])) for name in names),
            *ending.values(),
        ]
        for entry, figures, ending in rows
    ]


def _absent(name: str, status: str) -> int | None:
    """What was never counted happened no times: an empty cell would bias its mean."""
    name = name.removeprefix(WHOLE)
    return 0 if status == "ok" and name.startswith(("counters.", "dropped.", "changed.")) else None


def flat(figures: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in figures.items():
        if isinstance(value, dict):
            yield from flat(value, f"{prefix}{name}.")
        else:
            yield prefix + name, " ".join(map(str, value)) if isinstance(value, list) else value
