"""`pack`: one archive with all that is needed to repeat a run or a campaign elsewhere."""

import csv
import re
import shlex
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from hashlib import sha256
from os.path import abspath, commonpath, dirname, expanduser, isabs, isdir, isfile, relpath
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

from noctule.campaign.cost import cpu_hours, in_words
from noctule.campaign.identity import file_hash
from noctule.campaign.pack_environment import WHEEL, pins, wheel
from noctule.campaign.pack_sources import Experiment, read_experiment
from noctule.formats.writing import check_file, spare_inputs, whole_file
from noctule.model.errors import InputError
from noctule.plugin.settings import flag_of

_TITLE = "# An experiment packed by Noctule"
_SIGNATURE = rb"PK\x03\x04[\s\S]{26}[^/]*/README\.md" + _TITLE.encode()
_QUOTED = re.compile(r"""(["'])([/~][^"'\n]*)\1""")


@dataclass(frozen=True)
class Pack:
    """What an archive holds.

    Attributes:
        files: Name in the archive -> bytes before compression.
        commands: The two that repeat the experiment, in the unpacked folder.
        users: The names of users in the tables of jobs.
    """

    files: dict[str, int]
    commands: list[str]
    users: list[str]
    warnings: list[str]


def pack(folder: str | Path, out: str | Path | None = None, *, overwrite: bool = False) -> Pack:
    """Write the archive `out` of a run or a campaign. Without `out`, only list its files."""
    folder = Path(folder)
    if out is not None:
        if (out := Path(out)).suffix.lower() != ".zip":
            raise InputError(f"{out}: give --out a name such as experiment.zip.")
        check_file(out, _SIGNATURE, overwrite=overwrite)
    experiment = read_experiment(folder)
    for path, digest in experiment.inputs.items():
        if (now := file_hash(path)) != digest:
            raise InputError(
                f"{path}: {'has changed' if now else 'is gone'} since {folder} was made, so a pack "
                "would not repeat it; restore the file, or make the results again."
            )
    layout = _Layout(experiment)
    files = layout.project() | layout.results()
    code = [Path(path) for path in experiment.inputs if path.endswith(".py") and isfile(path)]
    trained = any(str(each.get("policy")).endswith(".json") for each in experiment.settings)
    pinned, unlisted = pins(code, trained=trained)
    warnings = [*experiment.warnings, *layout.absolute_paths(code)]
    if unlisted:
        warnings.append(f"Not installed from an index, so pip may not find: {', '.join(unlisted)}.")
    if any(each.get("backend") == "batsim" for each in experiment.settings):
        warnings.append("Batsim is not in the pack. Put the same build on PATH to repeat it.")
    python = "python{}.{}".format(*sys.version_info)
    commands = [
        f"{python} -m venv env && env/bin/pip install -r requirements.txt",
        layout.command(),
    ]
    cost = in_words(cpu_hours(folder)) if experiment.source else ""
    files = {
        "README.md": _readme(commands, cost, warnings).encode(),
        "requirements.txt": "\n".join([*pinned, f"./{WHEEL}\n"]).encode(),
        WHEEL: wheel(),
        **files,
    }
    if out is not None:
        spare_inputs(experiment.inputs, out)
        with whole_file(out, _SIGNATURE, overwrite=overwrite) as draft:
            _write(draft, out.stem.strip(".") or "experiment", files)
    sizes = {n: len(f) if isinstance(f, bytes) else f.stat().st_size for n, f in files.items()}
    return Pack(sizes, commands, _users(files), warnings)


class _Layout:
    """The inputs keep their places relative to each other, under `project/`."""

    def __init__(self, experiment: Experiment) -> None:
        self._experiment, source = experiment, experiment.source
        self._start = source.working_folder if source and source.needs_working_folder else None
        folders = [path if isdir(path) else dirname(path) for path in experiment.inputs]
        self._root = commonpath([*folders, *filter(None, [self._start])])
        self._recipes = {
            path: text
            for path in experiment.inputs
            if path.lower().endswith(".toml") and (text := self._with_relative_paths(path))
        }

    def project(self) -> dict[str, Path | bytes]:
        files: dict[str, Path | bytes] = {}
        for path in self._experiment.inputs:
            if not isdir(path):
                files[self._name(path)] = self._recipes.get(path) or Path(path)
        folders = [*filter(isdir, self._experiment.inputs), *filter(None, [self._start])]
        return files | {f"{self._name(path)}/": b"" for path in folders}

    def results(self) -> dict[str, Path | bytes]:
        """They name the inputs as `/project/...`, where `noctule rerun` finds them."""
        inputs = self._experiment.inputs
        changes = {path: f"/{self._name(path)}" for path in inputs if not isdir(path)}
        changes |= {str(inputs[p]): sha256(text).hexdigest() for p, text in self._recipes.items()}
        if self._root.count("/") > 1:
            changes[f"{self._root}/"] = "/project/"
        pattern = re.compile("|".join(map(re.escape, sorted(changes, key=len)[::-1])).encode())
        files = {}
        for name, file in self._experiment.results.items():
            is_table = name.endswith(".csv") and ("/" in name or not self._experiment.source)
            if not (is_table or name.endswith((".png", ".pdf"))):
                data = file if isinstance(file, bytes) else file.read_bytes()
                packed = pattern.sub(lambda match: changes[match[0].decode()].encode(), data)
                file = file if packed == data else packed
            files[f"results/{name}"] = file
        return files

    def command(self) -> str:
        if (source := self._experiment.source) is None:
            return "env/bin/noctule rerun results --inputs ."
        start = self._name(self._start) if self._start else "."

        def word(name: str) -> str:
            return shlex.quote(relpath(name, start))

        code = [Path(path) for path in self._experiment.inputs if path.endswith(".py")]
        imports = [
            relpath(self._name(folder), start)
            for folder in dict.fromkeys(source.search_path)
            if Path(folder).is_relative_to(self._root)
            if any(file.is_relative_to(folder) for file in code)
        ]
        words = [f"cd {shlex.quote(start)} &&"] * bool(self._start)
        words += [f"PYTHONPATH={shlex.quote(':'.join(imports))}"] * bool(imports)
        words += [word("env/bin/noctule"), "campaign", word(self._name(source.file))]
        words += [f"{flag_of(k)} {shlex.quote(str(value))}" for k, value in source.options.items()]
        return " ".join([*words, "--out", word("again"), "--compare", word("results")])

    def absolute_paths(self, code: list[Path]) -> list[str]:
        return [
            f"{self._name(str(file))} names {match[2]}, which another machine will lack. Write "
            "that path relative to the file, and make the results again."
            for file in code
            for match in _QUOTED.finditer(file.read_text(encoding="utf-8", errors="replace"))
            if self._holds(match[2])
        ]

    def _name(self, path: str) -> str:
        return (Path("project") / relpath(path, self._root)).as_posix()

    def _holds(self, text: str) -> str | None:
        """The input, or the folder of inputs, that this absolute path names."""
        if not isabs(written := expanduser(text)) or not text.strip("/~"):
            return None
        for path in (Path(abspath(written)), Path(written).resolve()):
            inside = (Path(each).is_relative_to(path) for each in self._experiment.inputs)
            if path.is_relative_to(self._root) and any(inside):
                return str(path)
        return None

    def _with_relative_paths(self, toml: str) -> bytes | None:
        """None if the file names no input by an absolute path."""

        def relative(match: re.Match[str]) -> str:
            path = self._holds(match[2])
            return f"{match[1]}{relpath(path, dirname(toml))}{match[1]}" if path else match[0]

        text = Path(toml).read_bytes().decode(errors="surrogateescape")
        changed = _QUOTED.sub(relative, text)
        return None if changed == text else changed.encode(errors="surrogateescape")


def _write(path: Path, top: str, files: Mapping[str, Path | bytes]) -> None:
    with ZipFile(path, "w", ZIP_DEFLATED, strict_timestamps=False) as archive:
        for name, file in files.items():
            if isinstance(file, Path):
                archive.write(file, f"{top}/{name}")
            else:  # the README is plain, so that `_SIGNATURE` can tell a pack from another archive
                archive.writestr(f"{top}/{name}", file, ZIP_STORED if name == "README.md" else None)


def _users(files: Mapping[str, Path | bytes]) -> list[str]:
    names = set()
    for name, file in files.items():
        if name.startswith("results/") and name.endswith("/jobs.csv") and isinstance(file, Path):
            with file.open(newline="", encoding="utf-8", errors="replace") as table:
                names |= {row.get("user") or "" for row in csv.DictReader(table)}
    return sorted(names - {""})


def _readme(commands: list[str], cost: str, warnings: list[str]) -> str:
    paragraphs = [
        _TITLE,
        "`project/` holds the inputs and the code, and `results/` what they gave. "
        "`requirements.txt` pins the packages, and the wheel is the Noctule that packed them.",
        "These two commands, given in this folder, repeat the experiment and say whether the "
        "results are the same. They run the code in this archive, so trust its author first.",
        "\n".join(["```sh", *commands, "```"]),
        *[f"The runs cost {cost}."] * bool(cost),
        *warnings,
    ]
    return "\n\n".join(paragraphs) + "\n"
