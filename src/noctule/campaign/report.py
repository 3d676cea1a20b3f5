"""A campaign's report: means, paired differences, a figure for each swept setting, and ranks."""

from math import ceil
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from noctule.campaign.comparison import Comparison
from noctule.campaign.contrasts import plot_boxes, plot_differences, plot_ratios
from noctule.campaign.cost import in_words
from noctule.campaign.folder import Index
from noctule.campaign.grid import describe
from noctule.campaign.latex import paper_table
from noctule.campaign.plots import plot_means
from noctule.campaign.readable import best_cells, readable
from noctule.campaign.statistics import SAME_JOBS
from noctule.campaign.windows import WINDOW
from noctule.charts.page import Page, write_frame
from noctule.charts.style import as_label, legend, remove_legend
from noctule.metrics.labels import metric
from noctule.model.units import counted, format_duration

_MOST_SERIES = 8
_MOST_RANKINGS = 4
_MOST_LINES = 24
_FEWEST_IN_A_BOX = 5


def write_report(results: pd.DataFrame, index: Index, folder: Path, hours: float | None) -> None:
    comparison = Comparison(results, index)
    runs = comparison.runs
    ok = runs["status"] == "ok"
    page = Page(index.title, f"A campaign of {len(runs):,} runs. results.csv has them all.")
    for sentence in comparison.cautions():
        page.warning(sentence)
    page.facts(_facts(index, results) | {"cost": in_words(hours)})
    if not ok.all():
        page.heading("Runs that did not finish")
        page.table("failed", runs.loc[~ok, ["run", *index.axes, "status", "error"]])
    if comparison.metrics:
        _add_means(page, comparison, folder)
        _add_differences(page, comparison, folder)
        _add_settings(page, comparison)
        _add_ranks(page, comparison)
    page.write_into(folder)


def _facts(index: Index, results: pd.DataFrame) -> dict[str, str]:
    facts = {}
    for name in {name: None for entry in index.runs for name in entry.settings}:
        labels = list({str(entry.settings.get(name)): None for entry in index.runs})
        if name == WINDOW:
            length = format_duration(index.split or 0)
            facts["windows"] = f"{results[WINDOW].nunique()} of {length}, {index.windows}"
            if index.warm_up:
                facts["warm-up"] = format_duration(index.warm_up)
        elif labels == ["None"]:
            continue
        elif name in index.axes or (len(labels) == 1 and not name.startswith("split_")):
            shown = labels if len(labels) <= 6 else [*labels[:3], "…", labels[-1]]
            facts[name] = ", ".join(as_label(label, 120) for label in shown)
    return facts


def _add_table(
    page: Page,
    name: str,
    table: pd.DataFrame,
    by: list[str],
    caption: str,
    folder: Path,
    best: set[tuple[int, int]],
) -> None:
    shown = readable(table, by)
    as_given = shown.astype(dict.fromkeys(by, str))  # a setting is a name, and is never rounded
    unbroken = as_given.replace(" ± ", "\N{NO-BREAK SPACE}±\N{NO-BREAK SPACE}", regex=True)
    page.table(
        f"{name}-table",
        unbroken,
        f"{caption} Every digit: {name}.csv. LaTeX: {name}.tex.",
        best=best,
    )
    (folder / f"{name}.tex").write_text(paper_table(shown, best) + "\n", encoding="utf-8")
    write_frame(folder / f"{name}.csv", table)


def _add_means(page: Page, comparison: Comparison, folder: Path) -> None:
    page.heading("Means")
    caption = (
        f"Means over n {_repetitions(comparison)}, ± half of Student's 95% interval, then the mean "
        "counts of jobs in a run. No mean includes a rejected job; a killed one counts until then."
    )
    table, by = comparison.means, comparison.by
    best = best_cells(comparison.samples, table, by, comparison.others)
    if best:
        caption += f" The best {' and '.join(comparison.compared)} is marked, even if by chance."
    _add_table(page, "means", table, by, caption, folder, best)
    first = table[table["metric"] == comparison.metrics[0]]
    if by and first["n"].max() >= _FEWEST_IN_A_BOX and first["low"].notna().any():
        rows, held = _few_lines(comparison)
        caption = (
            f"Quartiles and median over the {_repetitions(comparison)}, with whiskers to both "
            f"ends. The diamond is their plain mean.{held}"
        )
        if (lines := len(rows[by].drop_duplicates())) <= _MOST_LINES:
            with page.figure("boxes", caption, size=(7, 0.8 + 0.3 * lines)) as ax:
                plot_boxes(
                    rows, comparison.metrics[0], [*comparison.others, *comparison.compared], ax
                )
    if comparison.continuous:
        page.text(
            "Each figure is that of the whole replay, in which a job counts in the window of its "
            "submission. A mean weighs the windows by their jobs, their work or their time. "
            "Any other figure, such as a percentile, has an interval only over seeds."
        )
    if comparison.index.split:
        page.text(
            "The intervals take the windows to be independent; neighbouring ones are often alike, "
            "so the true intervals may be wider."
        )


def _add_differences(page: Page, comparison: Comparison, folder: Path) -> None:
    if comparison.differences.empty:
        return
    page.heading(f"Against {describe(comparison.index.baseline)}")
    caption = (
        f"Each run minus the baseline's, paired over n {_repetitions(comparison)}: the mean, "
        "± half of its 95% interval, and its share of the baseline. A difference smaller than "
        "its ± may be chance, and so may one in twenty of the others."
    )
    by = [*comparison.others, *comparison.compared]
    _add_table(page, "differences", comparison.differences, by, caption, folder, set())
    rows, held = _few_lines(comparison)
    baseline, metrics, others = comparison.index.baseline, comparison.metrics, comparison.others
    is_baseline = (rows[comparison.compared] == pd.Series(baseline)).all(axis=1)
    lines = len(rows.loc[~is_baseline, by].drop_duplicates())
    if not (
        is_baseline.any() and 0 < lines <= _MOST_LINES and comparison.differences["low"].count()
    ):
        return
    caption = f"Paired differences, with 95% intervals.{held}"
    with page.figure("differences", caption, size=(7, 0.9 + 0.3 * lines)) as ax:
        plot_differences(rows, metrics[0], baseline, ax, by=others)
    caption = f"Each mean over the baseline's, with its paired 95% interval.{held}"
    height = 0.8 + max(lines * (0.2 + 0.11 * len(metrics)), 0.2 * len(metrics))
    with page.figure("ratios", caption, size=(7, height)) as ax:
        plot_ratios(rows, metrics, baseline, ax, by=others)


def _few_lines(comparison: Comparison) -> tuple[pd.DataFrame, str]:
    """The runs, with other axes held until a figure can show them, and a sentence if any are."""
    rows, held = comparison.samples, {}
    for axis in comparison.others:
        if len(rows[comparison.by].drop_duplicates()) > _MOST_LINES:
            held[axis] = rows[axis].iloc[0]
            rows = rows[rows[axis] == held[axis]]
    if comparison.others:  # rivals side by side
        rows = pd.concat(own for _, own in rows.groupby(comparison.others, sort=False))
    return rows, f" Only the runs with {describe(held)}." if held else ""


def _add_settings(page: Page, comparison: Comparison) -> None:
    samples, metrics = comparison.samples, comparison.metrics
    sizes = {axis: samples[axis].nunique() for axis in comparison.by}
    swept = [axis for axis in (*comparison.compared, *comparison.others) if sizes[axis] > 1]
    if swept:
        page.heading("Each swept setting")
    for axis in swept:
        # Averaging over another axis would mix unlike runs: it is drawn as series, or held.
        rows, series, held, count = samples, [], {}, 1
        for other in (other for other in swept if other != axis):
            if count * sizes[other] <= _MOST_SERIES:
                series.append(other)
                count *= sizes[other]
            else:
                held[other] = rows[other].iloc[0]
                rows = rows[rows[other] == held[other]]
        caption = f"Means against {axis}, with 95% intervals where runs differ."
        caption += f" Only the runs with {describe(held)}." if held else ""
        if not comparison.differences.get(SAME_JOBS, pd.Series()).all():
            caption += " Some of these runs completed different jobs, so none is the best."
        columns = min(2, len(metrics))
        lines = ceil(len(metrics) / columns)
        with page.figure(
            f"by-{axis}", caption, size=(9, 2.7 * lines), nrows=lines, ncols=columns, squeeze=False
        ) as axes:
            for at, ax in enumerate(axes.flat):
                if at >= len(metrics):
                    ax.set_visible(False)
                    continue
                plot_means(rows, axis, metrics[at], ax, by=series)
                if at != columns - 1:
                    remove_legend(ax)


def _add_ranks(page: Page, comparison: Comparison) -> None:
    ranks, others = comparison.ranks, comparison.others
    if ranks.empty:
        return
    page.heading("Rank in each window")
    about = metric(str(comparison.ranked_on)).label.lower()
    groups: Any = ranks.groupby(others, sort=False) if others else [((), ranks)]
    for number, (labels, group) in enumerate(groups):
        where = f" with {describe(dict(zip(others, labels, strict=True)))}" if others else ""
        names = group[comparison.compared].astype(str).agg(", ".join, axis=1)
        places = group.assign(name=names).pivot(index=WINDOW, columns="name", values="rank")
        places = places[list(dict.fromkeys(names))]
        changes = int(places.diff().iloc[1:].ne(0).any(axis=1).sum())
        firsts = ", ".join(f"{name} in {n}" for name, n in (places == 1).sum().items() if n)
        page.text(
            f"On {about}{where}, the order changes {counted(changes, 'time')} over "
            f"{len(places)} windows. First or equal first: {firsts}."
        )
        if number < _MOST_RANKINGS:
            with page.figure(
                "ranks", f"Rank on {about}{where}; 1 is the best.", size=(9, 2.6)
            ) as ax:
                _plot_ranks(ax, places)
    page.table("ranks", ranks, "Each value and its rank.", folded=True)


def _plot_ranks(ax: Any, places: pd.DataFrame) -> None:
    count = places.shape[1]
    aside = (np.arange(count) - (count - 1) / 2) * min(0.06, 0.4 / count)  # so that ties show
    lines = ax.plot(places.index, places.to_numpy() + aside, marker="o")
    ax.set(xlabel="Window", ylabel="Rank", ylim=(count + 0.5, 0.5))
    for axis in (ax.xaxis, ax.yaxis):
        axis.get_major_locator().set_params(integer=True)
    legend(ax, lines, list(places.columns))


def _repetitions(comparison: Comparison) -> str:
    if not comparison.index.split:
        return "seeds"
    return "windows, each the mean of its seeds" if "seed" in comparison.index.axes else "windows"
