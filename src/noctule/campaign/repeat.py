"""Repeating a run from its manifest, and saying what has changed."""

import csv
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from noctule.campaign.folder import INDEX, read_index, read_outcome
from noctule.campaign.identity import file_hash
from noctule.campaign.paths import map_text
from noctule.campaign.results import flat
from noctule.campaign.windows import WINDOW
from noctule.formats.run_documents import read_summary
from noctule.formats.run_folder import MANIFEST
from noctule.model.errors import InputError
from noctule.plugin.settings import as_stored
from noctule.simulation.preparation import Progress
from noctule.simulation.run import Run
from noctule.simulation.simulation import simulate
from noctule.simulation.sources import own_modules
from noctule.simulation.stored import StoredRun, read_stored_run


@dataclass(frozen=True)
class Rerun:
    """How a run compares with its repetition. Printed, it is the verdict and its reasons.

    Attributes:
        run: The new run.
        figures: Each figure of the summary that differs -> (then, now).
        tables: Each table that differs -> how.
        inputs: Each input that is not as it was -> "changed", "moved to PATH" or "missing".
        versions: Each package whose version differs -> (then, now).
    """

    run: Run
    figures: dict[str, tuple[Any, Any]]
    tables: dict[str, str]
    inputs: dict[str, str]
    versions: dict[str, tuple[str, str]]

    @property
    def same(self) -> bool:
        """Whether every stored figure and every stored cell came out again exactly."""
        return not (self.figures or self.tables)

    def __str__(self) -> str:
        lines = ["The results are the same." if self.same else "The results differ."]
        lines += [f"  {name}: {then} then, {now} now" for name, (then, now) in self.figures.items()]
        lines += [f"  {name}: {how}" for name, how in self.tables.items()]
        changes = [f"  {path}: {how}" for path, how in self.inputs.items()]
        changes += [
            f"  {name}: {then} then, {now} now" for name, (then, now) in self.versions.items()
        ]
        if changes:
            return "\n".join([*lines, "Changes in inputs and versions:", *changes])
        lines.append("The inputs and versions are unchanged.")
        if not self.same:
            lines.append(
                "Look for randomness that does not derive from the run's seed, for a file that the "
                "policy reads, or for an edit of the stored results."
            )
        return "\n".join(lines)


def rerun(
    folder: str | Path,
    *,
    inputs: str | Path | None = None,
    out: str | Path | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> Rerun:
    """Make a run again and compare. This runs the policy file that the manifest names.

    Args:
        inputs: A folder that holds the input files, if they have moved. They are also looked for
            beside `folder` and in the working folder.
        out: A folder in which to keep the new run.
    """
    folder = Path(folder)
    folder = folder.parent if folder.name == MANIFEST else folder
    manifest = _read_manifest(folder)
    summary = dict(flat(read_summary(folder)))
    if out is not None and Path(out).resolve() == folder.resolve():
        raise InputError(f"{out}: is the run to compare with; choose another --out.")
    places = _locate(manifest.inputs, folder, None if inputs is None else Path(inputs))
    settings = map_text(manifest.settings, lambda text: places.get(text) or text)
    map_text(settings, lambda text: _refuse_missing(text, places, folder))
    with TemporaryDirectory(prefix="noctule-") as scratch, own_modules(), as_stored():
        new = Path(out or Path(scratch) / "run")
        run = simulate(**settings, out=new, overwrite=overwrite, progress=progress)
        now = dict(flat(read_summary(new)))
        tables = {old.name: _compare(old, new / old.name) for old in sorted(folder.glob("*.csv"))}
    versions = run.manifest["versions"]
    return Rerun(
        run,
        figures={  # a later version may add figures and columns, and word its warnings anew
            name: (then, now.get(name))
            for name, then in summary.items()
            if name != "warnings" and then != now.get(name)
        },
        tables={name: how for name, how in tables.items() if how},
        inputs=dict(_changed_inputs(manifest.inputs, places)),
        versions={
            name: (then, versions[name])
            for name, then in manifest.versions.items()
            if versions.get(name, then) != then
        },
    )


def campaign_difference(then: Path, now: Path) -> str:
    """How two campaigns differ, run by run in their order, in any stored figure; or nothing."""
    runs = [read_index(folder).runs for folder in (then, now)]
    if len(runs[0]) != len(runs[1]):
        return f"{len(runs[0]):,} runs then, {len(runs[1]):,} now"
    differences = []
    for old, new in zip(*runs, strict=True):
        before, after = _figures(then, old.run), _figures(now, new.run)
        found = [
            f"{n} was {v} and is {after.get(n)}" for n, v in before.items() if v != after.get(n)
        ]
        if not found and (now / "runs" / new.run).is_dir():
            for table in sorted((then / "runs" / old.run).glob("*.csv")):
                if how := _compare(table, now / "runs" / new.run / table.name):
                    found.append(f"{table.name}: {how}")
        differences += [f"{new.run}, {how}" for how in found[:1]]
    if not differences:
        return ""
    return f"{len(differences):,} of {len(runs[0]):,} runs differ; in {differences[0]}"


def _figures(campaign: Path, run: str) -> dict[str, Any]:
    outcome = read_outcome(campaign, run)
    summary = {name: value for name, value in outcome.summary.items() if name != "warnings"}
    windows = {f"window {at}": own for at, (_, own) in enumerate(summary.pop(WINDOW, ()), 1)}
    return {"status": outcome.status} | dict(flat(summary | windows))


def _read_manifest(folder: Path) -> StoredRun:
    if (folder / INDEX).is_file():
        raise InputError(f"{folder}: is a campaign; give one of its runs, {folder}/runs/NAME.")
    manifest = read_stored_run(folder)
    if manifest.backend == "serve":
        raise InputError(
            f"{folder}: its jobs came from a Batsim that Noctule did not start; repeat it with "
            "`noctule serve` and the same Batsim command."
        )
    return manifest


def _locate(
    hashes: Mapping[str, str | None], folder: Path, given: Path | None
) -> dict[str, str | None]:
    """Where each input is now. A file found by guessing must have the recorded content."""
    if given is not None and not given.is_dir():
        raise InputError(f"{given}: is no folder; give --inputs the one that holds the inputs.")

    def under(roots: Sequence[Path], path: Path) -> list[Path]:
        tails = [Path(*path.parts[at:]) for at in range(1, len(path.parts))]
        return [(r / tail).absolute() for r in roots for tail in tails if (r / tail).is_file()]

    places = {}
    for name, digest in hashes.items():
        path = Path(name)
        trusted = under([given], path) if given else []
        trusted = trusted or [path] * path.is_file()
        found = trusted or under([folder, *folder.resolve().parents[:3], Path()], path)
        place = next((file for file in found if file_hash(file) == digest), None)
        places[name] = str(place or trusted[0]) if place or trusted else None
    return places


def _refuse_missing(text: str, places: Mapping[str, str | None], folder: Path) -> None:
    if text in places and places[text] is None:
        raise InputError(
            f"{folder}: its input {text} is no longer there; name the folder that holds it with "
            "--inputs DIR."
        )


def _changed_inputs(
    hashes: Mapping[str, str | None], places: Mapping[str, str | None]
) -> Iterator[tuple[str, str]]:
    for name, place in places.items():
        if place is None:
            yield name, "missing"
        elif file_hash(place) != hashes[name]:
            yield name, "changed" if place == name else f"changed, and now at {place}"
        elif place != name:
            yield name, f"moved to {place}"


def _compare(old: Path, new: Path) -> str:
    """How a table differs in the columns that it had, or nothing."""
    if not new.is_file():
        return "no longer written"
    options: Any = {"newline": "", "encoding": "utf-8-sig", "errors": "replace"}
    with old.open(**options) as one, new.open(**options) as other:
        differing, first, total = 0, "", 0
        try:
            for total, (a, b) in enumerate(zip_longest(*map(csv.DictReader, (one, other))), 1):
                if how := _row_difference(a, b):
                    differing += 1
                    first = first or f"first on line {total + 1}, {how}"
        except csv.Error as error:
            raise InputError(f"{old}: is damaged ({error}); restore it from a copy.") from None
    return f"{differing:,} of {total:,} rows differ; {first}" if differing else ""


def _row_difference(then: dict[str, Any] | None, now: dict[str, Any] | None) -> str:
    if then is None or now is None:
        return "which is new" if then is None else "which is gone"
    for name, cell in then.items():
        if cell != now.get(name) and not _same_number(cell, now.get(name)):
            return f"where {name} was {cell!r} and is {now.get(name)!r}"
    return ""


def _same_number(one: Any, other: Any) -> bool:
    try:
        return float(one) == float(other)
    except (ValueError, TypeError):
        return False
