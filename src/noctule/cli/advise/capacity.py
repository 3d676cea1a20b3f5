"""`noctule advise capacity`."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from noctule.advice.capacity import NOT_FOR_CAPACITY, Capacity, find_capacity, parse_target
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
from noctule.metrics.labels import METRICS, format_values

_NAME = "advise capacity"


def command(
    log: Path = argument("LOG", "A log or a recipe."),
    target: list[str] = option("'FIGURE<VALUE'", "Such as 'p95_wait<4h'. It can be repeated."),
    growth: str = option("N%|Nx", "Of the demand, such as 20% or 1.2x.", default="0%"),
    draws: int | None = option(
        "N", "Seeds that must all meet it. Default: 3 with growth or a recipe."
    ),
    out: Path | None = OUT,
    overwrite: bool = OVERWRITE,
    json: bool = JSON,
    settings: dict[str, Any] = run_settings(lambda setting: setting.name not in NOT_FOR_CAPACITY),
) -> None:
    """Find the smallest machine that meets a target, under rigid replay and with feedback.

    --nodes is the present machine. --out adds a page with every size that was tried.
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
        usual = ("mean_wait", "utilization", "mean_lateness", "rejected", "killed", "starved")
        _print(advice, list(dict.fromkeys([*bounds, *usual])))
    if out is not None:
        from noctule.advice.capacity_page import capacity_page

        page = capacity_page(question, bounds, advice.nodes, advice.trials, advice.warnings)
        tell(f"Wrote {page.write(out, overwrite=overwrite, command=_NAME)}.")


def _print(advice: Capacity, keys: list[str]) -> None:
    trials = {(trial["replay"], trial["nodes"]): trial for trial in advice.trials}
    shown = [("Present", replay, advice.present_nodes) for replay in advice.nodes]
    shown += [("Smallest", replay, nodes) for replay, nodes in advice.nodes.items()]
    shown = [each for each in shown if each[1:] in trials]
    found = [trials[each[1:]] for each in shown]
    columns = [format_values([trial[key] for trial in found], METRICS[key].unit) for key in keys]
    rows = [
        [machine, replay, f"{nodes:,}", "yes" if trial["met"] else "no", *figures]
        for (machine, replay, nodes), trial, *figures in zip(shown, found, *columns, strict=True)
    ]
    header = ["Machine", "Replay", "Nodes", "Met", *(METRICS[key].label for key in keys)]
    print_table(rows, header, left=(0, 1))
    for warning in advice.warnings:
        warn(warning)
