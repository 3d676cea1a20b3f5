"""`noctule campaign`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from noctule.cli.options import JSON, OUT, argument, option, switch
from noctule.cli.output import print_json, print_table, say, tell, warn
from noctule.model.errors import InputError
from noctule.model.units import counted

if TYPE_CHECKING:
    from pandas import DataFrame

    from noctule.campaign.comparison import Comparison

_ROWS_SHOWN = 40
_ERRORS_SHOWN = 10
WORKERS = option("N", "Local processes. Default: one for each core.")
DASK = option("ADDRESS", "Run on this Dask scheduler.")


def command(
    file: Path = argument("FILE.toml", "The campaign file."),
    out: Path | None = OUT,
    workers: int | None = WORKERS,
    dask: str | None = DASK,
    time_limit: str | None = option("DURATION", "Stop a run after this much real time."),
    keep: str | None = option("runs|summaries", "With summaries, no folder is kept for each run."),
    compare: Path | None = option("DIR", "Exit 1 unless the results equal this campaign's."),
    dry_run: bool = switch("Check everything and list the runs."),
    json: bool = JSON,
) -> int:
    """Run a grid of settings, and write results.csv and a report. Give it again to resume."""
    from noctule.campaign import Campaign
    from noctule.campaign.progress import progress_bar

    options = {"time_limit": time_limit, "keep": keep}
    campaign = Campaign.from_file(file, **{k: v for k, v in options.items() if v is not None})
    if dry_run:
        _list(campaign.plan(out), json)
        return 0
    if out is None:
        raise InputError("name a folder for the results with --out DIR, or add --dry-run.")
    if compare is not None:
        from noctule.campaign.folder import read_index

        read_index(compare)
        if compare.resolve() == out.resolve():
            raise InputError(f"{out}: is the campaign to compare with; choose another --out.")
    made = [0]

    def progress(done: int, total: int) -> None:
        if total and not done:
            tell(f"Making {counted(total, 'run')}" + (f" on {dask}." if dask else "."))
        made[0] = done
        bar(done, total)

    try:
        with progress_bar("Runs") as bar:
            results = campaign.run(out, workers=workers, dask=dask, progress=progress)
    except KeyboardInterrupt:
        tell("Interrupted. The finished runs are kept: give the same command again to go on.")
        return 130
    _show(results, out, made[0], json)
    if compare is not None:
        from noctule.campaign.repeat import campaign_difference

        how = campaign_difference(compare, out)
        tell(f"The results differ from {compare}: {how}." if how else "The results are the same.")
        if how:
            return 1
    return 0 if (results["status"] == "ok").all() else 1


def print_means(comparison: "Comparison") -> None:
    from noctule.campaign.readable import readable

    table = readable(comparison.means, comparison.by)
    shown = table.head(_ROWS_SHOWN).astype(object).to_numpy().tolist()
    print_table(shown, list(table.columns), left=range(len(comparison.by)))
    if len(table) > _ROWS_SHOWN:
        say(f"... and {len(table) - _ROWS_SHOWN:,} more rows in means.csv.")


def _list(runs: list[dict[str, Any]], json: bool) -> None:
    if json:
        return print_json(runs)
    rows = [{**run, "done": "yes" if run["done"] else "no"}.values() for run in runs]
    print_table(map(list, rows), list(runs[0]), left=range(len(runs[0])))
    say(f"{len(runs):,} runs, of which {sum(not run['done'] for run in runs):,} are still to make.")


def _show(results: "DataFrame", out: Path, made: int, json: bool) -> None:
    from noctule.campaign.comparison import Comparison
    from noctule.campaign.cost import cpu_hours, in_words
    from noctule.campaign.folder import RESULTS, read_index
    from noctule.campaign.grid import describe

    comparison = Comparison(results, read_index(out))
    runs, hours = comparison.runs, cpu_hours(out)
    failed = runs[runs["status"] != "ok"]
    if json:
        counts = {"runs": len(runs), "made": made, "failed": len(failed), "cpu_hours": hours}
        errors = failed[["run", *comparison.index.axes, "status", "error"]]
        records = comparison.as_records() | {"errors": errors.to_dict("records")}
        print_json({**counts, **records, "warnings": list(comparison.cautions())})
    elif comparison.metrics:
        print_means(comparison)
    warn(*comparison.cautions())
    for run in failed.head(_ERRORS_SHOWN).to_dict("records"):
        labels = describe({axis: run[axis] for axis in comparison.index.axes})
        tell(f"Run {run['run']} ({labels}): {run['status']}: {run['error']}")
    tell(
        f"{len(runs):,} runs: {made:,} made now, {len(runs) - made:,} reused, "
        f"{len(failed):,} failed. They cost {in_words(hours)}. "
        f"Wrote {out / RESULTS} and {out / 'report.html'}."
    )
