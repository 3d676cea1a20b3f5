"""A file of jobs in any format: which reader takes it. Each is imported when it is needed."""

import re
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
    """A file goes by its content, except that `.json` is JSON and `.swf` is SWF."""
    suffix = suffix_of(path)
    text = read_text(path)
    if suffix == ".json" or re.match(r"\s*(\[\s*)?\{", text[:1000]):
        if re.search(r'"workflow"\s*:\s*\{', text) and not re.search(r'"profiles"\s*:', text):
            from noctule.formats.wfformat import read_tasks

            refuse_options(path, "a workflow", columns=columns, size_in=size_in, states=states)
            return read_tasks(path, text)
        from noctule.formats.sacct_json import is_sacct_json, read_sacct_json

        if is_sacct_json(text):
            refuse_options(path, "the output of sacct --json", columns=columns)
            return read_sacct_json(path, text, size_in=size_in, states=states)
        from noctule.formats.batsim_workload import read_batsim_workload

        refuse_options(path, "a Batsim workload", columns=columns, size_in=size_in, states=states)
        return read_batsim_workload(path, text=text)
    if suffix == ".swf" or (not columns and is_swf(text)):
        refuse_options(path, "an SWF log", columns=columns, size_in=size_in)
        return read_swf(path, text, states)
    from noctule.formats.csv_workload import read_csv_workload
    from noctule.formats.pbs import is_pbs, read_pbs
    from noctule.formats.sacct import is_sacct, read_sacct

    if is_pbs(text):
        refuse_options(path, "a PBS accounting log", columns=columns)
        return read_pbs(path, text, size_in=size_in, states=states)
    read = read_sacct if is_sacct(text, columns) else read_csv_workload
    return read(path, text, columns=columns, size_in=size_in, states=states)


def is_accounting(text: str) -> bool:
    """Whether this is one of the logs that are no tables, and that tell how each job ended."""
    from noctule.formats.pbs import is_pbs
    from noctule.formats.sacct_json import is_sacct_json

    return is_sacct_json(text) or is_pbs(text)


def refuse_options(source: object, kind: str, **options: object) -> None:
    for name, value in options.items():
        if value:
            flag = "--" + name.replace("_", "-")
            message = f"{source}: {flag} does not apply to {kind}; leave it out."
            # A campaign must not make a run without a filter that its row would show.
            raise InputError(message) if name == "states" else NoEffectError(message, name)
