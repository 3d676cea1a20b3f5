"""`noctule pack`."""

from dataclasses import asdict
from pathlib import Path

from noctule.cli.options import JSON, OVERWRITE, argument, output, switch
from noctule.cli.output import print_json, print_table, say, tell, warn
from noctule.model.errors import InputError, first_few
from noctule.model.units import counted, format_bytes

_RUNS = "results/runs/"


def command(
    folder: Path = argument("RUN_DIR|CAMPAIGN_DIR", "The folder of a run or of a campaign."),
    out: Path | None = output("FILE.zip", "The archive to write."),
    dry_run: bool = switch("Only list what the archive would hold."),
    overwrite: bool = OVERWRITE,
    json: bool = JSON,
) -> None:
    """Write one archive with all that is needed to repeat a run or a campaign elsewhere."""
    from noctule.campaign import pack

    if out is None and not dry_run:
        raise InputError("name the archive with --out FILE.zip, or add --dry-run.")
    packed = pack(folder, None if dry_run else out, overwrite=overwrite)
    if json:
        return print_json(asdict(packed))
    sizes = {name: size for name, size in packed.files.items() if not name.startswith(_RUNS)}
    if of_runs := [size for name, size in packed.files.items() if name.startswith(_RUNS)]:
        sizes[f"{_RUNS} ({len(of_runs):,} files)"] = sum(of_runs)
    print_table((name, format_bytes(size)) for name, size in sizes.items())
    say("\nTo repeat it, in the unpacked folder:\n" + "\n".join(f"  {c}" for c in packed.commands))
    warn(*packed.warnings)
    users = packed.users
    named = f" The jobs name {counted(len(users), 'user')} ({first_few(users)})." if users else ""
    warn(
        "Logs go in whole, with any names of users, accounts and jobs. Check that you may share "
        f"them.{named}"
    )
    tell("Nothing was written." if dry_run else f"Wrote {out}.")
