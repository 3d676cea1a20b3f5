"""Batsim's command line, in versions 4 and 5."""

import re
from collections.abc import Sequence
from pathlib import Path

from noctule.batsim.process import started

PREFIX = "out"
"""Batsim's own result files begin with this."""

# What Batsim 5 always does, or is asked for in the scheduler's first message, has no flag.
_IN_BATSIM_5 = {
    "-E": "--energy-host",
    "--energy": "--energy-host",
    "--enable-dynamic-jobs": None,
    "--acknowledge-dynamic-jobs": None,
    "--enable-profile-reuse": None,
    "--enable-compute-sharing": None,
    "--forward-profiles-on-submission": None,
}


def batsim_version(program: str, folder: Path) -> int:
    """The major version. A program that does not say is taken for Batsim 4."""
    with started([program, "--version"], folder / "version.log") as process:
        process.wait(5)
        return 5 if re.match(r"\D*5\.\d", process.output()) else 4


def batsim_command(
    program: str,
    version: int,
    endpoint: str,
    platform: Path,
    workloads: Sequence[Path],
    flags: Sequence[str],
) -> list[str]:
    """`flags` are spelt as for Batsim 4."""
    command = [program, "-p", str(platform)]
    for workload in workloads:
        command += ["-w", str(workload)]
    if version == 5:
        kept: list[str] = []
        for flag in filter(None, (_IN_BATSIM_5.get(flag, flag) for flag in flags)):
            kept += flag.rsplit(":", 1) if kept[-1:] == ["-r"] else [flag]  # `-r HOST ROLE`
        # It adds no `_` to the prefix, and wants a string for the scheduler after the endpoint.
        return [*command, "-e", f"./{PREFIX}_", "-q", *kept, "-s", endpoint, ""]
    quiet = ["-q", "--disable-schedule-tracing", "--disable-machine-state-tracing"]
    return [*command, "-e", PREFIX, "-s", endpoint, *quiet, *flags]
