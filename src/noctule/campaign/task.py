"""One run as it is handed to a worker, and what comes back."""

import pickle
from contextlib import chdir, nullcontext
from dataclasses import dataclass
from pathlib import Path
from resource import RUSAGE_CHILDREN, getrusage
from time import process_time
from traceback import extract_tb
from typing import Any, Literal

from msgspec import Struct, json

from noctule.campaign.files_read import files_read
from noctule.campaign.identity import file_hash
from noctule.campaign.measuring import figures_of
from noctule.campaign.paths import map_text, recipe_table
from noctule.campaign.windows import Cut
from noctule.formats.run_folder import to_json
from noctule.model.errors import NoctuleError
from noctule.simulation.simulation import simulate
from noctule.simulation.sources import is_local, own_modules

Status = Literal["ok", "failed", "timeout", "crashed", "missing"]


@dataclass(frozen=True)
class Task:
    name: str
    settings: bytes
    """Pickled apart, since reading them may import the user's modules."""
    inputs: dict[str, str | None]
    """Path -> the hash that the run's name was made from."""
    search_path: list[str]
    time_limit: float | None
    out: Path | None
    """Where to write the run's folder, if it is kept."""
    folder: str | None = None
    """Where it works, if the policy's arguments may name files there."""
    mirror: str = ""
    """On another machine, the folder under which the inputs' paths are repeated."""
    cut: Cut | None = None
    """The windows to measure in this run."""


class Outcome(Struct):
    """What `runs/NAME.json` holds."""

    status: Status
    error: str = ""
    summary: dict[str, Any] = {}
    further: dict[str, str | None] = {}
    """Inputs that only came to light in the run, such as a module imported by a computed name."""
    places: list[str] = []
    """The folders from which it found those, to tell where they are in a copy of the project."""
    build: str = ""
    cpu_seconds: float | None = None
    """Of its process and its Batsim. A run that was stopped or crashed could not tell."""


def perform(task: Task) -> Outcome:
    """Run a task in this process."""
    before = _cpu_seconds()
    outcome = _perform(task)
    outcome.cpu_seconds = _cpu_seconds() - before
    return outcome


def _cpu_seconds() -> float:
    children = getrusage(RUSAGE_CHILDREN)
    return process_time() + children.ru_utime + children.ru_stime


def _perform(task: Task) -> Outcome:
    def without_mirror(value: Any) -> Any:
        return map_text(value, lambda text: str(text).replace(task.mirror, ""))

    try:
        read = {str(Path(task.mirror + path).resolve()): h for path, h in task.inputs.items()}
        with (
            chdir(task.mirror + task.folder) if task.folder else nullcontext(),
            own_modules([task.mirror + folder for folder in task.search_path]) as modules,
            files_read(read) as opened,
        ):
            settings = pickle.loads(task.settings)
            run = simulate(**(_mirrored(settings, task) if task.mirror else settings))
        for path, expected in read.items():
            if (run.manifest["inputs"].get(path) or file_hash(path)) != expected:
                raise NoctuleError(f"{path} changed while the campaign ran; run it again.")
        seen = run.manifest["inputs"] | {str(file): file_hash(file) for file in modules}
        if task.out is not None:
            run.manifest["inputs"] = {without_mirror(path): h for path, h in (seen | read).items()}
            run.manifest["settings"] = without_mirror(run.manifest["settings"])
            run.save(task.out)
        further = {
            without_mirror(path): h for path, h in (seen | opened).items() if path not in read
        }
        return Outcome(
            "ok", "", without_mirror(json.decode(to_json(figures_of(run, task.cut)))), further
        )
    except Exception as error:
        return Outcome("failed", without_mirror(error_line(error)))


def error_line(error: Exception) -> str:
    """The error in one line, which starts with the place in the user's code if there is one."""
    frames = [f for f in extract_tb(error.__traceback__) if f.filename.endswith(".py")]
    own = [frame for frame in frames if is_local(frame.filename)]
    place = f"{Path(own[-1].filename).name}, line {own[-1].lineno}: " if own else ""
    kind = "" if isinstance(error, NoctuleError) else f"{type(error).__name__}: "
    return " ".join(f"{place}{kind}{error}".split())[:2000]


def _mirrored(settings: dict[str, Any], task: Task) -> Any:
    def move(text: str | Path) -> str | Path:
        return type(text)(task.mirror + str(text)) if str(text) in task.inputs else text

    def move_recipe(text: str | Path) -> Any:
        """A recipe that names a file by its absolute path would look outside the mirror."""
        if not str(text).lower().endswith(".toml"):
            return text
        table = map_text(recipe_table(Path(text)), lambda t: str(t).removeprefix(task.mirror))
        written = Path(text).read_text(encoding="utf-8")
        return map_text(table, move) if any(path in written for path in task.inputs) else text

    moved = map_text(settings, move)
    return moved | {"workload": map_text(moved["workload"], move_recipe)}
