"""Gantt charts that stay quick and true at a million allocations, built on evalys's class."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

import numpy as np
import pandas as pd
from evalys.jobset import JobSet
from evalys.visu.gantt import GanttVisualization
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import to_rgba_array
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, MaxNLocator
from numpy.typing import NDArray

from noctule.charts.gantt_colors import COLORINGS, SPANS, TASKS, Paint, by_class, is_dark, layer_of
from noctule.charts.lanes import Bands, bands_of
from noctule.charts.loading import Source, load_results
from noctule.charts.results import Results
from noctule.charts.style import as_label, axes_or_new, legend, time_axis
from noctule.charts.utilization import shared_window
from noctule.formats.jobs_csv import SLACK, parse_nodes
from noctule.metrics.schedule import Window
from noctule.model.choices import choose
from noctule.model.job import State

MAX_SHAPES = 5000
"""Beyond this many rectangles in view, the chart is an image in which paler means more idle.

Shapes far thinner than a pixel fade, or hide the idle time between them if they have an outline.
Each pixel is the mean of many instants, since a single one would beat against the daily cycle.
"""
_IMAGE_COLUMNS, _IMAGE_ROWS, _INSTANTS = 600, 500, 24
_FONT_POINTS = 7
_MAX_CROSSES = 2000
_MAX_NAMED = 16
_MAX_RULED = 40
"""Up to this many shared nodes have lines between them."""


class GanttChart(GanttVisualization):  # type: ignore[misc]
    """evalys's Gantt chart, drawn as one collection. It takes your axes, or an evalys layout.

    Attributes:
        color: `wait`, `user`, `state` or `job`. By default `wait`, or `state` where spans or
            best-effort tasks need the strong colours. A `colorer` of your own overrides it.
        window: The seconds to show; by default the whole run.
        legend: Whether to explain the colours beside the axes.
    """

    def __init__(self, lspec: Any, *, title: str = "") -> None:
        super().__init__(lspec, title=title)
        self.alpha = 1.0
        self.color: str | None = None
        self.window: Window | None = None
        self.legend = True

    def build(self, jobset: Any) -> None:
        """Draw an evalys `JobSet`, or anything that `load_results` takes."""
        run = _results_of_jobset(jobset) if isinstance(jobset, JobSet) else load_results(jobset)
        first, last = shared_window([run], self.window)
        self._ax.set(xlim=(first, last if last > first else first + 1), ylim=(0, run.nodes or 1))
        self._customize_layout()
        if run.node_names:
            self._name_nodes(run.node_names)
        self._draw(run)

    def _set_axes(self) -> None:
        if isinstance(self._lspec, Axes):
            self._ax = self._lspec
        else:
            super()._set_axes()

    def _customize_layout(self) -> None:
        self._ax.grid(False)
        self._ax.set_ylabel("Node")
        nodes = self._ax.get_ylim()[1]
        ticks = MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]).tick_values(0, nodes)
        ids = [int(tick) for tick in ticks if 0 <= tick < nodes]
        self._ax.set_yticks([node + 0.5 for node in ids], [f"{node:,}" for node in ids])
        time_axis(self._ax)
        if self.xscale == "time":
            self._ax.xaxis.set_major_formatter(FuncFormatter(_date))
            self._ax.set_xlabel("Time")

    def _name_nodes(self, names: Sequence[str]) -> None:
        ids = range(0, len(names), -(-len(names) // _MAX_NAMED))
        labels = [as_label(names[node], 16) for node in ids]
        self._ax.set_yticks([node + 0.5 for node in ids], labels, parse_math=False)

    def _draw(self, run: Results) -> None:
        jobs, tasks = run.normal_attempts, run.task_attempts
        spans = run.spans.sort_values("kind", key=lambda kinds: kinds.map(layer_of), kind="stable")
        if bands := bands_of(run):
            jobs = jobs.assign(bands=pd.Series(bands, jobs.index, dtype=object))
            spans = spans.assign(bands=pd.Series(_within_jobs(spans, jobs), spans.index, object))
        if bands and run.nodes <= _MAX_RULED:
            for edge in range(1, run.nodes):
                self._ax.axhline(edge, color="#5d6b82", linewidth=0.4)
        self._image_rows = _IMAGE_ROWS if bands else min(run.nodes or 1, _IMAGE_ROWS)
        color = self.color or ("state" if len(spans) or len(tasks) else "wait")
        job_paint = choose("colouring", color, COLORINGS)(jobs)
        if self.colorer is not self.round_robin_map:
            own = [self.colorer(job, self.palette) for job in _as_in_evalys(jobs)]
            job_paint = Paint(np.arange(len(own)), own)
        killed = (tasks["final_state"] == State.KILLED.value).to_numpy().astype(np.intp)
        task_paint = Paint(killed, [c for _, c in TASKS], [name for name, _ in TASKS])
        layers = [(jobs, job_paint), (tasks, task_paint), (spans, by_class(spans["kind"], SPANS))]

        boxes, rows, fills, patches, names = [], [], [], [], []
        for frame, paint in layers:
            own_boxes, own_rows = _rectangles(frame, self._ax.get_xlim())
            boxes.append(own_boxes)
            rows.append(own_rows)
            colors = to_rgba_array(paint.colors, alpha=self.alpha).reshape(-1, 4)
            fills.append(colors[paint.shade[own_rows]])
            for used in np.unique(paint.shade[own_rows]) if paint.names else ():
                patches.append(Patch(facecolor=colors[used]))
                names.append(paint.names[used])
        if crosses := self._mark_failures(run):
            patches.append(crosses)
            names.append("node failure")
        if self.legend:
            titled = color in ("wait", "user") and job_paint.names and not len(spans) + len(tasks)
            legend(self._ax, patches, names, color.capitalize() if titled else "")
        if sum(map(len, boxes)) > MAX_SHAPES:
            self._draw_image(np.concatenate(boxes), np.concatenate(fills))
        else:
            outlined = len(boxes[0]) + len(boxes[1])
            self._draw_shapes(np.concatenate(boxes), np.concatenate(fills), outlined)
        self._label(jobs, boxes[0], rows[0], fills[0])

    def _mark_failures(self, run: Results) -> Any:
        """A cross for each, since one node's downtime is often too small to see."""
        if (failures := run.table("failures")) is None:
            return None
        seen = failures[failures["time"].between(*self._ax.get_xlim())]
        if not 0 < len(seen) <= _MAX_CROSSES:
            return None
        size = 6 if len(seen) <= 100 else 3
        times, nodes = seen["time"], seen["node"] + 0.5
        return self._ax.plot(times, nodes, "kX", ms=size, mec="white", mew=size / 12)[0]

    def _draw_shapes(self, boxes: NDArray[Any], fills: NDArray[Any], outlined: int) -> None:
        """The first `outlined` get an outline where it leaves room for their colour."""
        width, height = self._sizes_in_points(boxes)
        roomy = (np.minimum(width, height) > 1.5) & (np.arange(len(boxes)) < outlined)
        corners = boxes[:, [0, 2, 1, 2, 1, 3, 0, 3]].reshape(-1, 4, 2)
        shapes = PolyCollection(
            list(corners),
            facecolors=list(fills),
            edgecolors=np.where(is_dark(fills), "#e9e4f0", "#2b3038").tolist(),
            linewidths=np.where(roomy, 0.35, 0).tolist(),
            snap=False,
        )
        self._ax.add_collection(shapes, autolim=False)

    def _draw_image(self, boxes: NDArray[Any], fills: NDArray[Any]) -> None:
        (first, last), nodes = self._ax.get_xlim(), self._ax.get_ylim()[1]
        height = self._image_rows
        scale = np.repeat([_IMAGE_COLUMNS * _INSTANTS / (last - first), height / nodes], 2)
        pixels = np.rint((boxes - [first, first, 0, 0]) * scale).astype(int)
        seen = (pixels[:, 0] < pixels[:, 1]) & (pixels[:, 2] < pixels[:, 3])
        samples = np.zeros((height, _IMAGE_COLUMNS * _INSTANTS), np.uint32)  # RGBA in one word
        words = np.rint(fills[seen] * 255).astype(np.uint8).view(np.uint32).ravel()
        for (left, right, low, high), fill in zip(pixels[seen].tolist(), words, strict=True):
            samples[low:high, left:right] = fill
        sums = samples.view(np.uint8).reshape(height, -1, _INSTANTS, 4).sum(axis=2, dtype=np.uint16)
        busy = np.count_nonzero(samples.reshape(height, -1, _INSTANTS), axis=2)[..., None]
        image = np.dstack([sums[..., :3] / np.maximum(busy, 1), sums[..., 3] / _INSTANTS]) / 255
        extent = first, last, 0, nodes
        self._ax.imshow(image, extent=extent, origin="lower", aspect="auto", interpolation="none")

    def _label(
        self, jobs: pd.DataFrame, boxes: NDArray[Any], rows: NDArray[Any], fills: NDArray[Any]
    ) -> None:
        """Name each attempt once, in its largest rectangle, if the name fits there."""
        width, height = self._sizes_in_points(boxes)
        roomy = np.flatnonzero((height > 1.15 * _FONT_POINTS) & (width > _FONT_POINTS))
        largest = {rows[box]: box for box in roomy[np.argsort(height[roomy], kind="stable")]}
        for job, box in zip(_as_in_evalys(jobs, list(largest)), largest.values(), strict=True):
            text = as_label(self.labeler(job))
            # The margin allows for the legend and the ticks, which may yet narrow the axes.
            if text and _FONT_POINTS * (0.8 * len(text) + 0.4) < width[box]:
                self._ax.text(
                    boxes[box, :2].mean(),
                    boxes[box, 2:].mean(),
                    text,
                    color="white" if is_dark(fills[box]) else "black",
                    fontsize=_FONT_POINTS,
                    ha="center",
                    va="center_baseline",
                    parse_math=False,
                    usetex=False,
                    in_layout=False,
                    clip_on=True,
                )

    def _sizes_in_points(self, boxes: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        per_unit = np.diag(self._ax.transData.get_matrix()) * 72 / self._ax.figure.dpi
        return (boxes[:, 1] - boxes[:, 0]) * per_unit[0], (boxes[:, 3] - boxes[:, 2]) * per_unit[1]


def plot_gantt(
    run: Source,
    ax: Axes | None = None,
    *,
    window: Window | None = None,
    color: str | None = None,
    legend: bool = True,
) -> Axes:
    """Draw which job held which nodes and when, coloured by `wait`, `user`, `state` or `job`."""
    ax = axes_or_new(ax)
    chart = GanttChart(ax, title=ax.get_title())
    chart.window, chart.color, chart.legend = window, color, legend
    chart.build(run)
    return ax


def _rectangles(frame: pd.DataFrame, window: Window) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """`(start, end, low node, high node)` for each interval of nodes in view, and its row."""
    times = frame[["starting_time", "finish_time"]].to_numpy(float).clip(*window)
    seen = np.flatnonzero(times[:, 0] < times[:, 1])
    texts = frame["allocated_resources"].to_numpy()[seen]
    bounds: list[Sequence[float]] = [parse_nodes(text)[0].bounds for text in texts]
    for at, bands in enumerate(frame["bands"].to_numpy()[seen] if "bands" in frame else ()):
        if bands is not None:
            bounds[at] = [edge for band in bands for edge in band]
    rows = np.repeat(seen, np.array([len(own) // 2 for own in bounds], np.intp))
    nodes = np.fromiter((edge for own in bounds for edge in own), float).reshape(-1, 2)
    return np.hstack([times[rows], nodes]), rows


def _within_jobs(spans: pd.DataFrame, jobs: pd.DataFrame) -> list[Bands | None]:
    """The bands of each span's attempt; None for a span that belongs to no job."""
    names = ["job_id", "allocated_resources", "starting_time"]
    attempts = defaultdict(list)
    for job, nodes, start, bands in jobs[[*names, "bands"]].itertuples(index=False):
        attempts[job, nodes].append((start, bands))
    return [
        next((own for since, own in attempts[job, nodes][::-1] if since <= start + SLACK), None)
        for job, nodes, start in spans.reindex(columns=names).itertuples(index=False)
    ]


def _as_in_evalys(jobs: pd.DataFrame, rows: list[int] | None = None) -> list[Any]:
    """Rows with the keys that evalys gives to a `labeler` or a `colorer`."""
    jobs = jobs.assign(jobID=jobs["job_id"], uniq_num=np.arange(len(jobs)))
    return (jobs if rows is None else jobs.iloc[rows]).to_dict("records")


def _date(seconds: float, _position: int) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%d\n%H:%M:%S")


def _results_of_jobset(jobset: Any) -> Results:
    """The allocations of an evalys `JobSet`, unchecked, for drawing."""
    jobs = jobset.df.rename(columns={"jobID": "job_id"})
    jobs["allocated_resources"] = [str(nodes) for nodes in jobs["allocated_resources"]]
    defaults = {"user": "", "final_state": State.SUCCEEDED.value, "best_effort": False}
    jobs = jobs.assign(**{name: value for name, value in defaults.items() if name not in jobs})
    return Results("", jobset.res_bounds.sup + 1, jobs, jobs[jobs["proc_alloc"] > 0])
