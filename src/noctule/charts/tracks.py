"""`Track`: an amount over time, which a feature shows under the explorer's charts."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from noctule.charts.results import Results
from noctule.formats.jobs_csv import parse_nodes


class Stretches(NamedTuple):
    """Stretches of time, each with an amount.

    Attributes:
        style: Stretches of a `sum` add up where they overlap. Those of a `level` follow one
            another, and its peaks are shown beside its means. A `limit` is a dashed level.
            `events` are marks at the starts.
    """

    name: str
    start: ArrayLike
    end: ArrayLike
    amount: ArrayLike
    style: Literal["sum", "level", "limit", "events"] = "sum"


class Track(NamedTuple):
    """Tracks of one label share a lane, whatever run they come from.

    Attributes:
        unit: Empty for a count, `share`, or one that takes an SI prefix, such as `W`.
        until: When the run stopped recording it, if it did.
    """

    label: str
    unit: str
    series: Sequence[Stretches]
    until: float | None = None


def steps(
    run: Results, name: str, times: ArrayLike, values: ArrayLike, *, limit: bool = False
) -> Stretches:
    """Each value holds until the next time, and the last until the run ends."""
    start, amount = np.asarray(times, float), np.asarray(values, float)
    end = np.append(start[1:], np.maximum(start[-1:], run.span[1]))
    known = np.isfinite(amount)
    return Stretches(name, start[known], end[known], amount[known], "limit" if limit else "level")


def nodes_in(name: str, rows: pd.DataFrame) -> Stretches:
    """The nodes that these attempts or spans hold."""
    sizes = [parse_nodes(text)[1] for text in rows["allocated_resources"]]
    return Stretches(name, rows["starting_time"], rows["finish_time"], sizes)


def nodes_in_spans(run: Results, **names: str) -> list[Stretches]:
    """A series for each of these kinds of span that the run has, under the name given."""
    found = ((name, run.spans[run.spans["kind"] == kind]) for kind, name in names.items())
    return [nodes_in(name, rows) for name, rows in found if len(rows)]
