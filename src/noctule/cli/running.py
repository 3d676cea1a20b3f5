"""What `noctule run` does, apart from Typer, which gives its help and its usage errors."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from noctule.cli.flags import split_settings
from noctule.cli.output import in_shell, print_json, progress_bar, say, tell
from noctule.simulation.run import Run
from noctule.simulation.simulation import simulate

_SWITCHES = ("--overwrite", "--json", "--help", "-h")


def plain_run(arguments: Sequence[str]) -> Callable[[], None] | None:
    """The run that these arguments ask for; None if they ask for help or have an unusual form."""
    rest, settings = split_settings(arguments, ("--out", "-o", *_SWITCHES), _SWITCHES)
    out = None
    if flag := next((word for word in rest[:-1] if word in ("--out", "-o")), None):
        out = Path(rest.pop(rest.index(flag) + 1))
        rest.remove(flag)
    files = [word for word in rest if word not in ("--overwrite", "--json")]
    if not files or any(word.startswith("-") for word in files) or "workload" in settings:
        return None
    switches = "--overwrite" in rest, "--json" in rest
    return partial(run_and_show, list(map(Path, files)), out, *switches, settings)


def run_and_show(
    workload: list[Path], out: Path | None, overwrite: bool, json: bool, settings: dict[str, Any]
) -> None:
    source = workload[0] if len(workload) == 1 else workload
    with progress_bar("Jobs") as progress:
        run = simulate(source, out=out, overwrite=overwrite, progress=progress, **settings)
    show(run, out, json)


def show(run: Run, out: Path | None, json: bool) -> None:
    if json:
        print_json(run.summary)
        return
    say(run.summary)
    if out is not None:
        beside = out.resolve() if out.name in ("", "..") else out
        hint = f"noctule report {in_shell(out)} --out {in_shell(Path(f'{beside}-report'))}"
        tell(f"\nWrote {out}. To draw it: {hint}")
