"""Export your Slurm's log and configuration, and check its twin against them."""

from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from noctule.advice.twin import check_slurm
from noctule.cli.options import JSON, OUT, OVERWRITE, argument, option, run_settings, switch
from noctule.cli.output import print_json, print_table, progress_bar, say, warn
from noctule.features.slurm.export import export_slurm
from noctule.formats.cells import is_date, parse_date
from noctule.metrics.numbers import format_value, format_values
from noctule.model.units import parse_duration

COMMANDS = ("export", "check")

_SHOWN = 20
_LABELS = {
    "all": "All jobs",
    "partition": "Partition {}",
    "account": "Account {}",
    "period": "From {}",
}
_SELECTING = ("platform", "columns", "since", "until", "time_zone", "partition", "seed")
_FIGURES = ("recorded_mean_wait", "mean_wait", "recorded_p95_wait", "p95_wait")


def _moment(text: str) -> datetime:
    """A date, in UTC unless it names a zone, or a time before now."""
    try:
        if not is_date(text):
            if text.strip().isdecimal():
                raise ValueError(f"write {text} as a date, such as 2025-03-01, or as 30d")
            return datetime.now(UTC) - timedelta(seconds=parse_duration(text))
        clock, offset = parse_date(text)
        return datetime.fromtimestamp(clock - (offset or 0), UTC)
    except OverflowError:
        raise ValueError(f"{text} is too long ago") from None


def export(
    out: Path = OUT,
    since: datetime = option("DATE|DURATION", "A date in UTC, or a time ago.", _moment, "30d"),
    until: datetime | None = option("DATE|DURATION", "Default: now.", _moment),
    keep_names: bool = switch("Keep the names of users, accounts, partitions, nodes and so on."),
    overwrite: bool = OVERWRITE,
) -> None:
    """On a login node, write the folder that the twin reads. Nothing in Slurm is changed.

    Names are replaced by numbered ones, and free text is left out.
    """
    end = until or datetime.now(UTC)
    with progress_bar("Days") as progress:
        done = export_slurm(
            out, since, end, keep_names=keep_names, overwrite=overwrite, progress=progress
        )
    say(f"Wrote {out}, with {done.rows:,} rows of jobs: {', '.join(done.files)}.")
    say(f"Names are {'kept' if keep_names else 'replaced'}, and free text is left out.")
    for name, why in done.skipped.items():
        warn(f"Skipped {name}: {why}")
    warn(*done.warnings)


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
            (
                _LABELS[row["by"]].format(row["group"]),
                f"{row['jobs']:,}",
                *format_values([row[k] for k in _FIGURES], "s"),
            )
            for row in found["waits"]
            if row["by"] in _LABELS
        ),
        ("Wait", "Jobs", "Mean, log", "Mean, model", "p95, log", "p95, model"),
    )
    if unexplained := found["unexplained"]:
        say("\nJobs that the model cannot explain:")
        rows = [(each["job"], each["date"], each["fault"]) for each in unexplained[:_SHOWN]]
        print_table(rows, left=(0, 1, 2))
        if len(unexplained) > _SHOWN:
            say(f"... and {len(unexplained) - _SHOWN:,} more, which --json lists.")
    warn(*found["warnings"])
