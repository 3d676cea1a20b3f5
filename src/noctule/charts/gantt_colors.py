"""The colours of a Gantt chart's jobs, tasks and spans."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib import colormaps
from numpy.typing import NDArray

from noctule.charts.style import COLORS
from noctule.formats.jobs_csv import SLACK
from noctule.model.job import State
from noctule.model.units import DAY, HOUR, MINUTE

_GREY = "#c3c8cf"
_WAITS = {
    "none": SLACK,
    "under 1 min": MINUTE,
    "under 10 min": 10 * MINUTE,
    "under 1 h": HOUR,
    "under 6 h": 6 * HOUR,
    "under 1 day": DAY,
    "1 day or more": np.inf,
}
"""The same classes in every chart, so that the charts of two policies compare."""
_STATES = {
    State.SUCCEEDED.value: ("succeeded", "#a9cbe8"),
    State.TIMED_OUT.value: ("reached its limit", "#f5b971"),
    State.KILLED.value: ("killed", "#f3b6c4"),
    State.FAILED.value: ("failed", "#8c6d5a"),
    State.CONTINUED.value: ("suspended or resized", "#cfe3d4"),
}
TASKS = ("best-effort task", "#a5d6a0"), ("best-effort, killed", "#3d7d46")
SPANS = {  # from the lowest layer to the highest
    "asleep": ("asleep", "#5d6b82"),
    "switching": ("switching on or off", "#e69f00"),
    "lost": ("lost work", "#d62f2f"),
    "transfer": ("transfer", "#009e73"),
    "io_wait": ("waiting for I/O", "#f0d030"),
    "checkpoint": ("checkpoint", "#0b4f8a"),
    "recovery": ("recovery", "#9b59b6"),
    "down": ("down", "#1a1a1a"),
}


class Paint(NamedTuple):
    """The colour of each row, as an index into `colors`. Colours with a name enter the legend."""

    shade: NDArray[np.intp]
    colors: list[Any]
    names: Sequence[str] = ()


def _by_wait(attempts: pd.DataFrame) -> Paint:
    """How long the job had waited since its first submission."""
    start = "course_start" if "course_start" in attempts else "starting_time"
    waits = (attempts[start] - attempts["submission_time"]).to_numpy(float)
    warm = colormaps["inferno"](np.linspace(0.92, 0.2, len(_WAITS) - 1))
    index = np.searchsorted(list(_WAITS.values()), waits, side="right")
    return Paint(index, ["#b7d3ea", *warm], list(_WAITS))


def _by_user(attempts: pd.DataFrame) -> Paint:
    """The user, for the seven with the most node time."""
    users = attempts["user"].astype(str)
    widths = attempts["dominant_nodes" if "dominant_nodes" in attempts else "proc_alloc"]
    work = widths * (attempts["finish_time"] - attempts["starting_time"])
    top = list(work[users != ""].groupby(users).sum().nlargest(7).index)
    index = users.map({user: at for at, user in enumerate(top)}).fillna(len(top))
    rest = "others" if top else "not recorded"
    return Paint(index.to_numpy(np.intp), [*COLORS[: len(top)], _GREY], [*top, rest])


def _by_state(attempts: pd.DataFrame) -> Paint:
    """How the attempt ended."""
    return by_class(attempts["final_state"], _STATES)


def _by_job(attempts: pd.DataFrame) -> Paint:
    """Colours in turn, which only tell neighbours apart."""
    colors = [*colormaps["Set3"](np.arange(12))]
    return Paint(pd.factorize(attempts["job_id"], sort=True)[0] % len(colors), colors)


COLORINGS: dict[str, Callable[[pd.DataFrame], Paint]] = {
    "wait": _by_wait,
    "user": _by_user,
    "state": _by_state,
    "job": _by_job,
}


def by_class(keys: "pd.Series[Any]", known: dict[str, tuple[str, str]]) -> Paint:
    """The known classes in their order, then any others in grey."""
    table = known | {key: (str(key), _GREY) for key in keys.unique() if key not in known}
    index = keys.map({key: at for at, key in enumerate(table)}).to_numpy(np.intp)
    return Paint(index, [color for _, color in table.values()], [n for n, _ in table.values()])


def is_dark(colors: NDArray[Any]) -> Any:
    return colors[..., :3] @ [0.3, 0.59, 0.11] < 0.45


def layer_of(kind: str) -> int:
    return list(SPANS).index(kind) if kind in SPANS else -1
