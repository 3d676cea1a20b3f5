"""The look that every figure shares, and axes that speak in hours and days."""

import unicodedata
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import to_rgb
from matplotlib.rcsetup import cycler
from matplotlib.ticker import FuncFormatter, Locator, LogLocator, MaxNLocator, NullFormatter

from noctule.model.units import DAY, HOUR, MINUTE, format_quantity

COLORS = (
    "#0072b2",
    "#d55e00",
    "#009e73",
    "#cc79a7",
    "#e69f00",
    "#56b4e9",
    "#6a3d9a",
    "#555555",
)
"""Okabe and Ito's colours, which colour-blind readers tell apart, less the yellow and the black."""

STYLE: dict[Any, Any] = {
    "axes.axisbelow": True,
    "axes.edgecolor": "#8a8f98",
    "axes.formatter.useoffset": False,
    "axes.grid": True,
    "axes.prop_cycle": cycler(linestyle=["-", "--", ":"]) * cycler(color=COLORS),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10,
    "axes.titleweight": "bold",
    "font.size": 9,
    "grid.color": "#e6e8eb",
    "legend.fontsize": 8.5,
    "legend.frameon": False,
    "lines.linewidth": 1.5,
    "lines.markersize": 4.5,
    "pdf.fonttype": 42,  # publishers refuse the default Type 3 fonts
    "savefig.dpi": 170,
    "text.parse_math": False,  # a dollar sign in a user's name is not a formula
    "text.usetex": False,
}


def axes_or_new(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(figsize=(9, 3.6), layout="constrained")[1]


def as_label(name: object, width: int = 40) -> str:
    """A user's text on one line, cut in the middle if it is long."""
    text = "".join(" " if unicodedata.category(c)[0] == "C" else c for c in str(name))
    return text if len(text) <= width else f"{text[: width // 2]}…{text[-(width // 2 - 1) :]}"


def legend(
    ax: Axes, handles: Sequence[Artist] | None = None, labels: Sequence[str] = (), title: str = ""
) -> None:
    """Put the legend beside the axes, where it hides no data. Its labels stay text."""
    if handles is None:
        handles, labels = ax.get_legend_handles_labels()
    if not handles:
        return
    # Named afterwards, since matplotlib leaves out a label that begins with an underscore.
    box = ax.legend(
        handles,
        ["."] * len(handles),
        title=title,
        loc="upper left",
        bbox_to_anchor=(1.005, 1),
        borderaxespad=0,
        alignment="left",
        frameon=False,
        ncols=1 + (len(handles) - 1) // 16,
    )
    for text, label in zip(box.get_texts(), labels, strict=True):
        text.set(text=as_label(label, 32), parse_math=False, usetex=False)


def remove_legend(ax: Axes) -> None:
    """For axes whose neighbour has the same legend."""
    if box := ax.get_legend():
        box.remove()


def draw_boxes(
    ax: Axes, names: Sequence[str], samples: Sequence[Any], colors: Sequence[str]
) -> None:
    """A box from quartile to quartile with its median, whiskers to both ends, and the mean."""
    for line, values in enumerate(samples):
        if not len(values):
            continue
        least, low, median, high, most = np.percentile(values, [0, 25, 50, 75, 100])
        color = colors[line % len(colors)]
        ax.plot([least, most], [line, line], "|-", color=color, linewidth=1, markersize=7)
        pale = tuple(0.7 + 0.3 * part for part in to_rgb(color))
        ax.barh(line, high - low, 0.56, low, color=pale, edgecolor=color, zorder=2.5)
        ax.plot([median] * 2, [line - 0.28, line + 0.28], "-", color="black", zorder=3)
        ax.plot(np.mean(values), line, "D", color="white", markeredgecolor="black", zorder=3)
    ax.use_sticky_edges = False
    ax.set_yticks(range(len(names)), names, parse_math=False)
    ax.set_ylim(max(len(names), 1) - 0.5, -0.5)
    ax.grid(visible=False, axis="y")


def time_axis(
    ax: Axes, label: str = "Time", axis: Literal["x", "y"] = "x", *, like: Axes | None = None
) -> None:
    """Label an axis whose data are seconds in the unit that suits its range. Draw first.

    With `like`, it is the unit that suits those axes, of which these show a part.
    """
    low, high = (like or ax).get_xlim() if axis == "x" else (like or ax).get_ylim()
    units = ((DAY, "days"), (HOUR, "hours"), (MINUTE, "minutes"))
    seconds, name = next((unit for unit in units if high - low >= 4 * unit[0]), (1.0, "seconds"))
    target = ax.xaxis if axis == "x" else ax.yaxis
    target.set_major_locator(_RoundUnits(seconds))
    target.set_major_formatter(FuncFormatter(lambda time, _: f"{time / seconds:,.12g}"))
    target.set_label_text(f"{label} ({name})")


def plain_log_ticks(axis: Axis) -> None:
    """Write the ticks of a logarithmic axis as numbers, and give a short one enough of them."""
    low, high = sorted(axis.get_view_interval())
    if axis.get_scale() == "log" and high < 3 * low:
        axis.set_major_locator(MaxNLocator(7, steps=[1, 2, 5, 10]))
    elif axis.get_scale() == "log" and high < 300 * low:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high > 5 * low else "all"))
    axis.set(major_formatter=FuncFormatter(plain_number), minor_formatter=NullFormatter())


def plain_number(value: float, _position: int | None = None) -> str:
    """A tick of a logarithmic axis, without a formula.

    >>> [plain_number(value) for value in (0.01, 500, 1000, 2e7)]
    ['0.01', '500', '1k', '20M']
    """
    return format_quantity(value, "").replace(" ", "")


class _RoundUnits(Locator):
    """Ticks at round numbers of a unit, on an axis that counts seconds."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds

    def __call__(self) -> Sequence[float]:
        assert self.axis is not None
        return self.tick_values(*self.axis.get_view_interval())

    def tick_values(self, vmin: float, vmax: float) -> Sequence[float]:
        locator = MaxNLocator(8, steps=[1, 2, 5, 10])
        ticks = locator.tick_values(vmin / self._seconds, vmax / self._seconds)
        return [tick * self._seconds for tick in ticks]
