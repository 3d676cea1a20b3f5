"""Any description of a machine, told by its content."""

import re
from collections.abc import Mapping
from pathlib import Path

from noctule.formats.files import read_text
from noctule.formats.simgrid import MAX_PLATFORM_BYTES, parse_platform
from noctule.model.errors import InputError
from noctule.model.platform import Platform

_SLURM_CONF = r"(?im)^[ \t]*(?:(?:nodename|partitionname|clustername)[ \t]*=|include[ \t]+\S+\s*$)"


def is_slurm_conf(path: str | Path) -> bool:
    text = read_text(path, MAX_PLATFORM_BYTES).replace("\r", "\n")
    return not text.lstrip().startswith("<") and re.search(_SLURM_CONF, text) is not None


def read_machine(
    path: str | Path,
    master: str | None = None,
    roles: Mapping[str, str] | None = None,
    inputs: list[Path] | None = None,
) -> Platform:
    """Read SimGrid XML, a `slurm.conf`, the output of `sinfo` or a table of nodes.

    Args:
        master: As `--master`, for XML.
        roles: As `--roles`, for XML.
        inputs: Gains the files that this one includes.
    """
    path, text = Path(path), read_text(path, MAX_PLATFORM_BYTES)
    if text.lstrip().startswith("<") or ".xml" in map(str.lower, path.suffixes):
        return parse_platform(text, str(path), master, roles)
    if master or roles:
        raise InputError(f"{path}: only SimGrid XML has a master and roles; leave out that flag.")
    if is_slurm_conf(path):
        from noctule.formats.slurm_conf import platform_of, read_slurm_conf

        conf = read_slurm_conf(path)
        if inputs is not None:
            inputs += conf.files[1:]
        return platform_of(conf)
    from noctule.formats.node_tables import read_node_table

    return read_node_table(path, text)
