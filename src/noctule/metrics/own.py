"""A user's own metrics: declaring them, and computing them from a table of jobs."""

from collections.abc import Callable, Iterable, Mapping
from inspect import signature
from math import isfinite
from numbers import Integral, Real
from pathlib import Path
from traceback import extract_tb
from typing import Any, Literal, TypeVar

from noctule.metrics.labels import METRICS, OWN, Metric
from noctule.metrics.schedule import Window, has_run
from noctule.model.errors import InputError

Function = Callable[..., Any]
F = TypeVar("F", bound=Function)
MARK = "noctule_metric"
_TAKEN = (
    *("dropped", "changed", "warnings", "counters", "job_set"),
    *("run", "case", "status", "error", "split_window", "split_short"),
)
"""The other keys of a summary, and the other columns of a campaign's results."""


def own_metric(
    label: str, *, unit: str = "", better: Literal["lower", "higher"] | None = None
) -> Callable[[F], F]:
    """Make a function of `jobs`, and optionally `nodes`, a metric that goes by its name.

    Args:
        label: What tables and figures call it.
        unit: "s", "share", "node-s", "J" and "W" are scaled to read well. Any other is shown as is.
        better: The direction in which a value wins, if there is one.
    """
    if not isinstance(label, str):
        raise InputError('own_metric needs a label; write @own_metric("What it measures").')
    if better not in ("lower", "higher", None):
        raise InputError(f'own_metric: better is {better!r}; give "lower", "higher" or None.')

    def declare(function: F) -> F:
        name = getattr(function, "__name__", "")
        if not name.isidentifier():
            raise InputError(f"own_metric: {label!r} has no name; define its function with def.")
        if name in METRICS or name in _TAKEN:
            raise InputError(f"Noctule has a figure called {name}; rename your function.")
        try:
            signature(function).bind("jobs", **_options(function, 1))
        except TypeError:
            raise InputError(f"{name} must take (jobs) or (jobs, nodes); change it.") from None
        OWN[name] = Metric(label, str(unit), better)
        setattr(function, MARK, OWN[name])
        return function

    return declare


def described(functions: Iterable[Function]) -> dict[str, Metric]:
    return {function.__name__: getattr(function, MARK) for function in functions}


def remember(descriptions: Mapping[str, Any]) -> None:
    """Take the labels that stored results carry, so that showing them runs no user's code."""
    OWN.update({name: Metric(*about) for name, about in descriptions.items()})


def measure(
    functions: Iterable[Function], jobs: Any, nodes: int, window: Window | None
) -> dict[str, float | None]:
    """Each is given its own copy of the rows of the DataFrame that the built-in means cover."""
    jobs = jobs.loc[has_run(jobs)].infer_objects()
    if window is not None:
        jobs = jobs[jobs["submission_time"].between(*window, inclusive="left")]
    return {
        function.__name__: _value(function, jobs.copy(), nodes) if len(jobs) else None
        for function in functions
    }


def _options(function: Function, nodes: int) -> dict[str, int]:
    return {"nodes": nodes} if "nodes" in signature(function).parameters else {}


def _value(function: Function, jobs: Any, nodes: int) -> float | None:
    try:
        value = function(jobs, **_options(function, nodes))
    except Exception as error:
        frame = extract_tb(error.__traceback__)[:2][-1]
        hint = f" The columns are: {', '.join(jobs)}." * isinstance(error, KeyError)
        raise InputError(
            f"the metric {function.__name__} failed at {Path(frame.filename).name}, line "
            f"{frame.lineno}: {type(error).__name__}: {error}.{hint}"
        ) from error
    if value is not None and not isinstance(value, Real):
        raise InputError(
            f"the metric {function.__name__} gave a {type(value).__name__}; return one number, "
            "or None."
        )
    if value is None or not isfinite(value):
        return None
    return int(value) if isinstance(value, Integral) else float(value)
