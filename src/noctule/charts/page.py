"""One HTML page that works offline, with its figures and tables as files beside it."""

import re
import warnings
from base64 import b64encode
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from importlib.metadata import version
from io import BytesIO
from math import isclose
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import matplotlib
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatter, NullFormatter

from noctule.charts.latex import tabular
from noctule.charts.style import STYLE, plain_log_ticks
from noctule.formats.writing import whole_folder, write_csv
from noctule.metrics.labels import METRICS, OWN, Metric, metric
from noctule.metrics.numbers import format_value, format_values

PAGE = "report.html"
_ROWS_SHOWN = 60


class _Cell(NamedTuple):
    text: str
    number: bool = False
    best: bool = False
    note: str = ""


class Page:
    """A report, built from the top down. All text is shown as text, never as HTML or a formula.

    ```python
    page = Page("Checkpoint periods", "A line about what was compared.")
    page.heading("Waste")
    page.table("results", frame, "A caption.")
    with page.figure("waste", "A caption.") as ax:
        ax.plot(frame["period"], frame["waste"])
    page.write("out")
    ```
    """

    def __init__(self, title: str, subtitle: str = "") -> None:
        self.title = title
        self.subtitle = subtitle
        self.warnings: list[str] = []
        self.links: dict[str, tuple[str, str]] = {}  # a warning -> a link's text and target
        self._blocks: list[dict[str, Any]] = []
        self._files: dict[str, bytes] = {}
        self._tables: dict[str, pd.DataFrame] = {}

    def heading(self, text: str) -> None:
        """Open a section, which the table of contents lists."""
        self._add("heading", text=text, anchor=f"section-{len(self._blocks)}")

    def text(self, paragraph: str) -> None:
        self._add("text", text=paragraph)

    def warning(self, sentence: str) -> None:
        """Tell the reader, at the top of the page, what to know before trusting the figures."""
        if sentence not in self.warnings:
            self.warnings.append(sentence)

    def embed(self, html: str, script_sources: str) -> None:
        """Our own HTML, with no user's text in it, and the scripts that the page must allow."""
        self._add("embedded", html=html, scripts=script_sources)

    def facts(self, values: Mapping[str, object]) -> None:
        """A short list of names and values."""
        self._add("facts", values={name: format_value(value) for name, value in values.items()})

    def table(
        self,
        name: str,
        frame: pd.DataFrame,
        caption: str = "",
        *,
        columns: Mapping[str, Metric] | None = None,
        mark_best: bool = False,
        transpose: bool = False,
        folded: bool = False,
        latex: bool = False,
        best: Collection[tuple[int, int]] = (),
        kept: pd.DataFrame | None = None,
    ) -> None:
        """Show a table, without its index, and keep all its rows and digits as `NAME.csv`.

        Args:
            columns: The label, unit and better direction of columns that `METRICS` lacks.
            mark_best: Mark the best value of each column that has a better direction, and say
                which direction that is.
            transpose: Show the columns as rows, which suits a few runs with many figures.
            folded: Show only the caption until the reader opens it.
            latex: Also keep what is shown as `NAME.tex`, with the marked values in bold.
            best: The row and the column, in `frame`, of further cells to mark.
            kept: The numbers for the file, where `frame` has them in words.
        """
        name = self._free_name(name, ".csv")
        self._tables[f"{name}.csv"] = (frame if kept is None else kept).copy()
        known = {**OWN, **METRICS, **(columns or {})}
        lines = []
        for key, values in frame.items():
            about = known.get(str(key)) or _plain_column(str(key))
            lines.append(_column(values, about, mark_best))
        for row, column in best:
            if row < _ROWS_SHOWN:
                lines[column][row + 1] = lines[column][row + 1]._replace(best=True)
        rows = lines if transpose else [list(row) for row in zip(*lines, strict=True)]
        for at, title in enumerate(rows[0] if rows else ()):  # set over numbers, as they are
            rows[0][at] = title._replace(number=all(row[at].number for row in rows[1:]))
        if latex:
            head, *body = ([cell.text for cell in row] for row in rows)
            bold = {(r, c) for r, row in enumerate(rows[1:]) for c, x in enumerate(row) if x.best}
            self._files[f"{name}.tex"] = f"{tabular(head, body, bold, narrow=True)}\n".encode(
                errors="replace"
            )
        left_out = max(0, len(frame) - _ROWS_SHOWN)
        self._add(
            "table",
            name=name,
            caption=caption,
            rows=rows,
            left_out=left_out,
            folded=folded,
            latex=latex,
        )

    @contextmanager
    def figure(
        self, name: str, caption: str = "", *, size: tuple[float, float] = (9, 3.4), **subplots: Any
    ) -> Iterator[Any]:
        """Give axes to draw on, then show them and keep them as `NAME.png` and `NAME.pdf`.

        `size` is in inches, and the page is 9 wide. `subplots` goes to `Figure.subplots`: with
        `nrows=2` you get an array of axes.
        """
        with matplotlib.rc_context(STYLE), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")  # a name in another script
            figure = Figure(figsize=size, layout="constrained")
            yield figure.subplots(**subplots)
            _spell_out_log_ticks(figure)
            png, pdf = BytesIO(), BytesIO()
            figure.savefig(png, format="png")
            figure.set_layout_engine("none")  # the layout is settled, and costs a whole drawing
            figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
        name = self._free_name(name, ".png")
        self._files |= {f"{name}.png": png.getvalue(), f"{name}.pdf": pdf.getvalue()}
        data = b64encode(png.getvalue()).decode()
        self._add("figure", name=name, caption=caption, data=data, inches=size[0])

    def write(self, out: str | Path, *, overwrite: bool = False, command: str = "report") -> Path:
        """Make the folder `out`, whole or not at all, and give the path of its `report.html`.

        `overwrite` replaces only a page that was written with the same `command`.
        """
        with whole_folder(Path(out), command, overwrite=overwrite) as draft:
            self.write_into(draft)
        return Path(out) / PAGE

    def write_into(self, folder: Path) -> Path:
        """Add the page and its files to a folder that the caller owns."""
        for name, content in self._files.items():
            (folder / name).write_bytes(content)
        for name, frame in self._tables.items():
            write_frame(folder / name, frame)
        templates = jinja2.Environment(
            loader=jinja2.PackageLoader("noctule.charts", "."),
            autoescape=True,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        html = templates.get_template("page.html").render(
            page=self, blocks=self._blocks, version=version("noctule")
        )
        (folder / PAGE).write_text(html, encoding="utf-8", errors="replace")
        return folder / PAGE

    def _add(self, kind: str, **content: Any) -> None:
        self._blocks.append({"kind": kind, **content})

    def _free_name(self, name: str, suffix: str) -> str:
        """A safe file name that is not yet taken, since names may come from users."""
        stem = candidate = re.sub(r"[^a-z0-9_]+", "-", name.lower()).strip("-")[:80] or "item"
        number = 1
        while candidate + suffix in self._files or candidate + suffix in self._tables:
            number += 1
            candidate = f"{stem}-{number}"
        return candidate


def write_frame(path: Path, frame: pd.DataFrame) -> None:
    """As CSV, with every digit and without the index."""
    cells = frame.astype(object).where(frame.notna(), None)
    write_csv(path, list(map(str, frame)), cells.itertuples(index=False))


def best_value(values: "pd.Series[Any]", better: str | None) -> float | None:
    """The value to mark: none without a better direction, or when all the values are the same."""
    numbers = pd.to_numeric(values, errors="coerce").dropna()
    if better is None or numbers.empty or isclose(numbers.min(), numbers.max()):
        return None
    return float(numbers.min() if better == "lower" else numbers.max())


def _plain_column(key: str) -> Metric:
    return metric(key) if re.fullmatch("[a-z0-9_]+", key) else Metric(key)


def _column(values: "pd.Series[Any]", about: Metric, mark_best: bool) -> list[_Cell]:
    """The heading of a column, then its cells."""
    better = about.better if mark_best else None
    best = best_value(values, better)
    cells = []
    shown = [None if value is pd.NA else value for value in values.head(_ROWS_SHOWN).astype(object)]
    for value, text in zip(shown, format_values(shown, about.unit), strict=True):
        marked = best is not None and isinstance(value, Real) and isclose(value, best)
        number = value is None or (isinstance(value, Real) and not isinstance(value, bool))
        cells.append(_Cell(text, number, marked))
    note = f"{better} is better" if better else ""
    return [_Cell(about.label, note=note), *cells]


def _spell_out_log_ticks(figure: Figure) -> None:
    """Matplotlib writes these ticks as formulas, which the style has turned off."""
    for axis in (axis for ax in figure.axes for axis in (ax.xaxis, ax.yaxis)):
        if isinstance(axis.get_major_formatter(), LogFormatter):
            plain_log_ticks(axis)
        if isinstance(axis.get_minor_formatter(), LogFormatter):
            axis.set_minor_formatter(NullFormatter())
