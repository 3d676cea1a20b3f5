"""Check the twin of your Slurm against its log."""

from pathlib import Path
from typing import Any

from noctule.advice.twin import check_slurm
from noctule.cli.options import JSON, argument, run_settings
from noctule.cli.output import print_json, print_table, progress_bar, say, warn
from noctule.metrics.labels import format_value, format_values

COMMANDS = ("check",)

_SHOWN = 20
_SELECTING = ("platform", "columns", "since", "until", "time_zone", "partition", "seed")
_FIGURES = ("recorded_mean_wait", "mean_wait", "recorded_p95_wait", "p95_wait")


def check(
    folder: Path = argument("FOLDER", "An export of Slurm's log and configuration."),
    json: bool = JSON,
    settings: dict[str, Any] = run_settings(
        lambda setting: setting.name in _SELECTING or setting.name.startswith("slurm_")
    ),
) -> None:
    """Test the model on the log's single decisions, and set its waits beside the log's."""
    with progress_bar("Jobs") as progress:
        found = check_slurm(folder, progress=progress, **settings)
    if json:
        print_json(found)
        return
    tests = (
        ("Starts reproduced", "starts", "starts_missed", "starts_reproduced"),
        ("Quiet moments kept", "quiet_moments", "quiet_moments_broken", "quiet_moments_kept"),
    )
    print_table(
        (
            label,
            f"{found[count] - found[faults]:,} of {found[count]:,}",
            format_value(found[share], "share"),
        )
        for label, count, faults, share in tests
    )
    say()
    print_table(
        (
            (_label(row), f"{row['jobs']:,}", *format_values([row[k] for k in _FIGURES], "s"))
            for row in found["waits"]
            if row["by"] in ("all", "partition", "period")
        ),
        ("Wait", "Jobs", "Mean, log", "Mean, model", "p95, log", "p95, model"),
    )
    if unexplained := found["unexplained"]:
        say("\nJobs that the model cannot explain:")
        rows = [(each["job"], each["date"], each["fault"]) for each in unexplained[:_SHOWN]]
        print_table(rows, left=(0, 1, 2))
        if len(unexplained) > _SHOWN:
            say(f"... and {len(unexplained) - _SHOWN:,} more, which --json lists.")
    for warning in found["warnings"]:
        warn(warning)


def _label(row: dict[str, Any]) -> str:
    return {"all": "All jobs", "partition": "Partition {}", "period": "From {}"}[row["by"]].format(
        row["group"]
    )
