"""`noctule view`."""

from pathlib import Path

from noctule.cli.options import JSON, OVERWRITE, output
from noctule.cli.output import print_json, say, tell
from noctule.cli.reading_runs import ALLOW_OVERLAP, NAME, NODES, RESULTS, TITLE, named
from noctule.formats.writing import check_file, spare_inputs
from noctule.model.errors import InputError


def command(
    results: list[Path] = RESULTS,
    out: Path = output("FILE.html", "The file to write."),
    nodes: int | None = NODES,
    name: list[str] | None = NAME,
    title: str | None = TITLE,
    allow_overlap: bool = ALLOW_OVERLAP,
    overwrite: bool = OVERWRITE,
    json: bool = JSON,
) -> None:
    """Write a schedule to zoom into, search and question, as one offline page."""
    sources = named(results, name)
    if out.suffix.lower() not in (".html", ".htm"):
        raise InputError(
            f"{out}: a browser would not open it; give --out a name such as view.html."
        )

    from noctule.analysis.explorer.page import SIGNATURE, explore

    spare_inputs(results, out)
    check_file(out, SIGNATURE, overwrite=overwrite)
    page = explore(sources, nodes=nodes, title=title, allow_overlap=allow_overlap)
    page.save(out, overwrite=overwrite)
    if json:
        return print_json({"page": out, "warnings": page.warnings})
    for sentence in page.warnings:
        say(f"Warning: {sentence}")
    tell(f"Wrote {out}. Open it in a browser.")
