"""`noctule run`."""

from pathlib import Path
from typing import Any

from noctule.cli.options import (
    JSON,
    OUT,
    OVERWRITE,
    argument,
    run_settings,
)
from noctule.cli.output import in_shell, print_json, progress_bar, say, tell
from noctule.simulation.run import Run
from noctule.simulation.simulation import simulate


def command(
    workload: list[Path] = argument("WORKLOAD...", "A log, a Batsim workload or a recipe."),
    out: Path | None = OUT,
    overwrite: bool = OVERWRITE,
    json: bool = JSON,
    settings: dict[str, Any] = run_settings(),
) -> None:
    """Schedule a workload, print its summary and write its folder."""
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
