"""The page of `noctule advise frequency`."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from noctule.charts.page import Page
from noctule.charts.style import as_label
from noctule.metrics.labels import Metric

MAX_CHARTS = 12
_CURVES = {"seconds": "Time (s)", "watts": "Power (W)", "joules": "Energy (J)"}
_COLUMNS = {
    "frequency": Metric("Best frequency"),
    "saving": Metric("Energy saved", "share"),
    "best_measured": Metric("Best of those measured"),
    "measured_saving": Metric("Energy that it saved", "share"),
    "static_watts": Metric("Static power", "W"),
    "dynamic_watts": Metric("Dynamic power", "W"),
}


def frequency_page(advice: Mapping[str, Mapping[str, Any]]) -> Page:
    """`advice` is by application."""
    page = Page("The frequency of least energy", "The fluid/rigid model, fitted to your measures.")
    rows = [
        {
            "application": name or "all runs",
            **{
                key: own[key]
                for key in ("fluid_share", "static_watts", "dynamic_watts", "exponent")
            },
            **{key: (own["best"] or {}).get(key) for key in ("frequency", "slowdown", "saving")},
            "best_measured": own["best_measured"]["frequency"],
            "measured_saving": own["best_measured"]["saving"],
        }
        for name, own in advice.items()
    ]
    page.table("advice", pd.DataFrame(rows), "Against the highest frequency.", columns=_COLUMNS)
    for name, own in advice.items():
        for sentence in own["warnings"]:
            page.warning(f"{name}: {sentence}" if name else sentence)
    caption = "Lines are the model, dots the median measures, and dashes the best of those."
    for name, own in list(advice.items())[:MAX_CHARTS]:
        curve, measured = pd.DataFrame(own["curve"]), pd.DataFrame(own["measured"])
        with page.figure(f"curves-{name}", caption, size=(9, 2.6), ncols=3) as axes:
            for ax, (key, label) in zip(axes, _CURVES.items(), strict=True):
                ax.plot(curve["frequency"], curve[key])
                ax.plot(measured["frequency"], measured[key], "o", color="#333")
                ax.axvline(
                    own["best_measured"]["frequency"], color="#d55e00", linestyle="--", linewidth=1
                )
                ax.set(xlabel="Frequency", ylabel=label)
            axes[0].set_title(as_label(name))
    curves = [{"application": n, **point} for n, own in advice.items() for point in own["curve"]]
    page.table("curves", pd.DataFrame(curves), "The curves.", folded=True)
    return page
