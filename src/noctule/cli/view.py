"""`noctule view`."""

from pathlib import Path

from noctule.cli.options import JSON, OVERWRITE, argument, option, output, switch
from noctule.cli.output import print_json, say, tell
from noctule.formats.writing import check_file, spare_inputs
from noctule.model.errors import InputError
from noctule.plugin.basics import NODES


def command(
    results: list[Path] = argument("RUN_DIR|JOBS_CSV...", "Runs, or the jobs.csv of any Batsim."),
    out: Path = output("FILE.html", "The file to write."),
    nodes: int | None = option("N", "The size of the machine, for Batsim's files.", NODES.parse),
    name: list[str] | None = option("TEXT", "What to call a run; give it once for each, in order."),
    title: str | None = option("TEXT", "The title of the page."),
    allow_overlap: bool = switch("Accept a run's folder whose jobs overlap by mistake."),
    overwrite: bool = OVERWRITE,
    json: bool = JSON,
) -> None:
    """Write a schedule to zoom into, search and question, as one offline page."""
    if name and not len(name) == len(set(name)) == len(results):
        raise InputError(f"--name: give {len(results)} different names, one for each run.")
    if out.suffix.lower() not in (".html", ".htm"):
        raise InputError(
            f"{out}: a browser would not open it; give --out a name such as view.html."
        )

    from noctule.analysis.explorer.page import SIGNATURE, explore

    spare_inputs(results, out)
    check_file(out, SIGNATURE, overwrite=overwrite)
    sources = dict(zip(name, results, strict=True)) if name else results
    page = explore(sources, nodes=nodes, title=title, allow_overlap=allow_overlap)
    page.save(out, overwrite=overwrite)
    if json:
        return print_json({"page": out, "warnings": page.warnings})
    for sentence in page.warnings:
        say(f"Warning: {sentence}")
    tell(f"Wrote {out}. Open it in a browser.")
