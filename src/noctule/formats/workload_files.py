"""A file of jobs in any format: which reader takes it. Each is imported when it is needed."""

from collections.abc import Collection, Sequence
from pathlib import Path

from noctule.formats.files import read_text
from noctule.formats.swf import is_swf, read_swf
from noctule.model.errors import InputError, NoEffectError
from noctule.model.workload import Workload


def suffix_of(path: Path) -> str:
    """`.swf` for `log.SWF.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def read_jobs(
    path: Path,
    columns: Sequence[str] = (),
    size_in: str | None = None,
    states: Collection[str] = (),
) -> Workload:
    """`.json` and `.swf` go by their names. Any other file goes by its content."""
    suffix = suffix_of(path)
    text = "" if suffix == ".json" else read_text(path)
    if suffix == ".json" or text[:1000].lstrip().startswith("{"):
        from noctule.formats.batsim_workload import read_batsim_workload

        refuse_options(path, "a Batsim workload", columns=columns, size_in=size_in, states=states)
        return read_batsim_workload(path)
    if suffix == ".swf" or (not columns and is_swf(text)):
        refuse_options(path, "an SWF log", columns=columns, size_in=size_in)
        return read_swf(path, text, states)
    from noctule.formats.csv_workload import read_csv_workload
    from noctule.formats.sacct import is_sacct, read_sacct

    read = read_sacct if is_sacct(text, columns) else read_csv_workload
    return read(path, text, columns=columns, size_in=size_in, states=states)


def refuse_options(source: object, kind: str, **options: object) -> None:
    for name, value in options.items():
        if value:
            flag = "--" + name.replace("_", "-")
            message = f"{source}: {flag} does not apply to {kind}; leave it out."
            # A campaign must not make a run without a filter that its row would show.
            raise InputError(message) if name == "states" else NoEffectError(message, name)
