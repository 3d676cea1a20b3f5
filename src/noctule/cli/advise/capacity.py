"""`noctule advise capacity`."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from noctule.advice.capacity import NOT_FOR_CAPACITY, find_capacity
from noctule.advice.capacity_search import parse_target
from noctule.advice.capacity_words import answer_rows, findings
from noctule.cli.options import (
    JSON,
    OUT,
    OVERWRITE,
    argument,
    check_page_folder,
    option,
    run_settings,
)
from noctule.cli.output import print_json, print_table, progress_bar, say, tell, warn

_NAME = "advise capacity"


def command(
    log: Path = argument("LOG", "A log, a recipe, or the folder of `slurm export`."),
    target: list[str] = option("'FIGURE<VALUE'", "Such as 'p95_wait<4h'. It can be repeated."),
    growth: str = option("N%|Nx", "Of the demand, such as 20% or 1.2x.", default="0%"),
    draws: int | None = option(
        "N", "Seeds that must all meet it. Default: 5 with Slurm, 3 with growth or a recipe."
    ),
    out: Path | None = OUT,
    overwrite: bool = OVERWRITE,
    json: bool = JSON,
    settings: dict[str, Any] = run_settings(lambda setting: setting.name not in NOT_FOR_CAPACITY),
) -> None:
    """Find the smallest machine that meets a target, under rigid replay and with feedback.

    --nodes or --platform is the present machine. --out adds a page with every size that was tried.
    """
    check_page_folder(out, overwrite, _NAME, log, *settings.values())
    wanted = ", ".join(target)
    with progress_bar("Sizes tried") as progress:
        advice = find_capacity(
            log, wanted, growth=growth, draws=draws, progress=progress, **settings
        )
    bounds = {bound.metric: bound.value for bound in parse_target(wanted)}
    question = f"Target {wanted}, at {advice.growth:g} times the demand"
    question += f"; the worst of {advice.draws} draws." if advice.draws > 1 else "."
    if json:
        print_json({"target": wanted, **asdict(advice)})
    else:
        say(question + "\n")
        header, *rows = answer_rows(advice, list(bounds))
        print_table(rows, header, left=(0, 1))
        if found := findings(advice):
            say("\n" + "\n".join(found))
        warn(*advice.warnings)
    if out is not None:
        from noctule.advice.capacity_page import capacity_page

        page = capacity_page(question, bounds, advice)
        tell(f"Wrote {page.write(out, overwrite=overwrite, command=_NAME)}.")
