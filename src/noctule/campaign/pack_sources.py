"""What a stored run or campaign was made from, and which of its files are its results."""

from dataclasses import dataclass, field
from os.path import abspath, isabs, isfile, join
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from noctule.campaign import folder as stored
from noctule.campaign.identity import build
from noctule.campaign.paths import map_text
from noctule.formats.run_folder import MANIFEST, to_json
from noctule.model.errors import InputError
from noctule.model.version import VERSION
from noctule.simulation.catalogue import all_settings
from noctule.simulation.stored import read_stored_run

_FLAGS = ("time_limit", "keep")


@dataclass
class Experiment:
    """A run or a campaign.

    Attributes:
        inputs: Path -> the hash that it had when it was read.
        results: Name in the folder of results -> the file, or what stands in its place.
        settings: Those of each run.
        source: That of a campaign.
    """

    inputs: dict[str, str | None]
    results: dict[str, Path | bytes]
    settings: list[dict[str, Any]]
    source: stored.Origin | None = None
    warnings: list[str] = field(default_factory=list)


def read_experiment(folder: Path) -> Experiment:
    if (folder / stored.INDEX).is_file():
        return _of_campaign(folder)
    if not (folder / MANIFEST).is_file():
        raise InputError(f"{folder}: is no folder of a run or of a campaign; give their --out.")
    run = read_stored_run(folder)
    if run.backend == "serve":
        raise InputError(
            f"{folder}: its jobs came from a Batsim that Noctule did not start; make it with "
            "`noctule run --backend batsim`."
        )
    found = Experiment(dict(run.inputs), dict(_files_of_run(folder, folder)), [run.settings])
    if (then := run.versions.get("noctule")) != VERSION:
        found.warnings.append(f"The run was made by Noctule {then}, and the pack holds {VERSION}.")
    words: list[str] = []
    map_text([v for k, v in run.settings.items() if k not in all_settings()], words.append)
    if left_out := [word for word in words if isfile(word) and abspath(word) not in run.inputs]:
        raise InputError(
            f"{folder}: its policy was given {left_out[0]}, of which a run keeps no record; make "
            "it a campaign, which follows every file that a policy reads, and pack that."
        )
    return found


def _of_campaign(folder: Path) -> Experiment:
    index = stored.read_index(folder)
    if (source := index.source) is None or source.options.keys() - _FLAGS:
        raise InputError(
            f"{folder}: does not name a campaign file that describes it; run `noctule campaign "
            f"FILE.toml --out {folder}`, then pack it."
        )
    inputs = dict(source.inputs)
    results: dict[str, Path | bytes] = {stored.INDEX: to_json(replace(index, source=None))}
    results |= {n: folder / n for n in stored.published(folder) if (folder / n).is_file()}
    for name in dict.fromkeys(entry.run for entry in index.runs):
        outcome = stored.read_outcome(folder, name)
        if outcome.status == "missing" or outcome.build != build():
            why = "is not finished" if outcome.status == "missing" else "is from another Noctule"
            raise InputError(f"{folder}: {why}; give its campaign command again, then pack it.")
        for path, digest in outcome.further.items():
            if digest is not None:
                start = outcome.places[0]
                inputs[abspath(join(start, path))] = digest
                if not isabs(path) and start == source.working_folder:
                    source.needs_working_folder = True
        # Without its build, no campaign takes the packed outcome for one of its own.
        results[f"runs/{name}.json"] = to_json(replace(outcome, further={}, places=[], build=""))
        results |= _files_of_run(folder / "runs" / name, folder)
    return Experiment(inputs, results, [entry.settings for entry in index.runs], source)


def _files_of_run(folder: Path, top: Path) -> dict[str, Path]:
    files = [*folder.glob("*.csv"), *folder.glob("summary.json"), *folder.glob(MANIFEST)]
    return {file.relative_to(top).as_posix(): file for file in sorted(files)}
