"""The explorer as a file of its own, as a notebook's output, and as a part of the report."""

from base64 import b64encode
from collections.abc import Sequence
from functools import cache
from hashlib import sha256
from html import escape
from pathlib import Path

import jinja2
from msgspec import json

from noctule.analysis.explorer.data import document
from noctule.analysis.explorer.packing import pack
from noctule.charts.loading import Sources, load_all
from noctule.charts.results import Results
from noctule.formats.writing import spare_inputs, whole_file
from noctule.model.errors import InputError
from noctule.model.portions import CORES

MAX_RUNS = 8
SIGNATURE = rb'<!doctype html>\s<html lang="en" data-made-by="noctule view">'
_HERE = Path(__file__).parent
_START = 'import "#main";'
_LIBRARIES = (  # each after those that it needs
    *("array", "color", "dispatch", "ease", "format", "time", "timer", "selection"),
    *("time-format", "interpolate", "drag", "transition", "scale", "zoom"),
)
_TEMPLATES = jinja2.Environment(loader=jinja2.FileSystemLoader(_HERE), autoescape=True)


class Explorer:
    """What `explore` returns. A notebook shows it."""

    def __init__(self, runs: Sequence[Results], title: str | None = None) -> None:
        if len(runs) > MAX_RUNS:
            raise InputError(
                f"{len(runs)} runs are too many for one page; give {MAX_RUNS} at most."
            )
        self._inputs = [run.path for run in runs if run.path]
        self._height = 520 + 240 * len(runs)
        self.title = title or ", ".join(run.name for run in runs)
        self.warnings = [
            f"{run.name}: " * (len(runs) > 1) + text for run in runs for text in _warnings(run)
        ]
        self.html = _TEMPLATES.get_template("page.html").render(
            title=self.title,
            warnings=self.warnings,
            section=section(runs, alone=True),
            scripts=script_sources(),
        )

    def save(self, out: str | Path, *, overwrite: bool = False) -> Path:
        """Write the page. Only another such page can be overwritten."""
        spare_inputs(self._inputs, Path(out))
        with whole_file(Path(out), SIGNATURE, overwrite=overwrite) as draft:
            draft.write_text(self.html, encoding="utf-8", errors="replace")
        return Path(out)

    def __repr__(self) -> str:
        return f"<Explorer {self.title!r}>"

    def _repr_html_(self) -> str:
        return (
            f'<iframe title="Schedule" sandbox="allow-scripts allow-downloads" width="100%" '
            f'height="{self._height}" style="border: 0" srcdoc="{escape(self.html)}"></iframe>'
        )


def explore(
    sources: Sources,
    *,
    nodes: int | None = None,
    title: str | None = None,
    allow_overlap: bool = False,
) -> Explorer:
    """The schedules of some runs on linked axes, to zoom into, search and question.

    Args:
        sources: A run, a run's folder or a `jobs.csv`; a list of them; or a dict that names them.
            Gains and losses are counted against the first.
        nodes: The size of the machine, for Batsim's files, which do not state it.
    """
    return Explorer(load_all(sources, nodes=nodes, allow_overlap=allow_overlap), title)


def section(runs: Sequence[Results], *, alone: bool = False, tau: float | None = None) -> str:
    """The HTML to put in a page whose policy allows `script_sources`.

    Users' text is all inside the packed data, which is base64.
    """
    return _TEMPLATES.get_template("section.html").render(
        alone=alone,
        by_cores=any(run.kinds and run.kinds.main == CORES for run in runs),
        style=(_HERE / "explorer.css").read_text(encoding="utf-8"),
        data=pack(document(runs, tau)),
        imports=_import_map(),
        libraries=_libraries(),
        start=_START,
    )


def script_sources() -> str:
    """For `script-src`: the two inline scripts by their hashes, and the modules that they name."""
    digests = (b64encode(sha256(text.encode()).digest()) for text in (_import_map(), _START))
    return " ".join(["data:", *(f"'sha256-{digest.decode()}'" for digest in digests)])


def _warnings(run: Results) -> list[str]:
    cut = "The run stopped recording {} before its end, so the chart lacks the later ones."
    traces = {"io_trace_end": "transfers", "harvest_trace_end": "best-effort tasks"}
    return [
        *run.warnings,
        *(cut.format(what) for key, what in traces.items() if key in run.summary),
    ]


@cache
def _import_map() -> str:
    """The browser loads the modules as they are, so there is nothing to build."""
    modules = sorted((_HERE / "scripts").glob("*.js"))
    return json.encode(
        {"imports": {f"#{m.stem}": _as_url(m.read_bytes()) for m in modules}}
    ).decode()


@cache
def _libraries() -> str:
    stems = [_HERE / "vendor" / f"d3-{name}" for name in _LIBRARIES]
    licences = dict.fromkeys(stem.with_suffix(".LICENSE").read_bytes() for stem in stems)
    code = (stem.with_suffix(".min.js").read_bytes() for stem in stems)
    return _as_url(b"\n".join([b"/*", *licences, b"*/", *code]))


def _as_url(script: bytes) -> str:
    return f"data:text/javascript;charset=utf-8;base64,{b64encode(script).decode()}"
