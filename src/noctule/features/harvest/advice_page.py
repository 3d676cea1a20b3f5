"""The page of `noctule advise controller`."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from noctule.charts.page import Page
from noctule.charts.style import COLORS, legend
from noctule.features.harvest.load_measures import Measures
from noctule.model.units import format_bytes
from noctule.theory.control import Fit, Response


def add_identification(
    page: Page, measures: Measures, fit: Fit, responses: Mapping[str, Response], reference: float
) -> None:
    """The measures beside the fit, and the response that a controller is predicted to have."""
    sizes = measures.sizes or [0.0] * len(measures.tasks)
    frame = pd.DataFrame({"tasks": measures.tasks, "size": sizes, "load": measures.loads})
    caption = "The measured loads, and the steady load of the fit."
    if measures.times:
        caption += " The rows of a log include the transients, which lie off the line."
    with page.figure("identification", caption, size=(9, 3.2)) as ax:
        ends = np.array([0, frame["tasks"].max()])
        few = frame["size"].nunique() <= len(COLORS)
        groups = frame.groupby("size") if few else [(fit.size, frame)]
        for (size, rows), color in zip(groups, COLORS, strict=False):
            volume = float(size or 0.0)  # type: ignore[arg-type]
            label = format_bytes(volume) if volume else "measures"
            ax.plot(rows["tasks"], rows["load"], "o", color=color, label=label)
            ax.plot(ends, [fit.load(u, volume) for u in ends], "-", color=color, linewidth=1)
        ax.set(xlabel="Tasks a period", ylabel="Load", ylim=(0, 1.1 * frame["load"].max()))
        legend(ax)
    page.table(
        "measures",
        frame if measures.sizes else frame.drop(columns="size"),
        "The measures, with sizes in bytes.",
        folded=True,
    )
    with page.figure("response", "The predicted response, from no load.", size=(9, 2.8)) as ax:
        for name, response in responses.items():
            ax.plot(response.loads[:41], marker=".", label=name)
        ax.axhline(reference, color="black", linestyle="--", linewidth=1, label="Reference")
        ax.set(xlabel="Period", ylabel="Load", xlim=(0, 40), ylim=(0, None))
        legend(ax)
