"""Where on the axis of nodes each attempt is drawn."""

from collections.abc import Iterable
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from noctule.charts.lanes import Bands, bands_of
from noctule.charts.results import Results
from noctule.formats.jobs_csv import parse_nodes
from noctule.model.nodeset import Bounds, NodeSet

_LANES = 40_320
"""Parts of a shared node. The usual numbers of cores divide it."""
_THINNEST = _LANES // 128
"""For a job that holds next to nothing of the resource by which nodes are divided."""


class Sets:
    """The distinct sets of pieces of one run, numbered as they come."""

    def __init__(self, run: Results) -> None:
        self._run, self._bands = run, bands_of(run)
        self._lanes = 1 if self._bands is None else _LANES
        self._numbers: dict[Bounds, int] = {}

    def of_whole_nodes(self, rows: pd.DataFrame) -> NDArray[np.intp]:
        index, texts = pd.factorize(rows["allocated_resources"])
        return self._numbered(self._whole(parse_nodes(text)[0]) for text in texts.tolist())[index]

    def of_jobs(self) -> NDArray[np.intp]:
        """For the normal jobs' attempts, in the order of the run's table."""
        run = self._run
        if self._bands is None:
            return self.of_whole_nodes(run.normal_attempts)
        return self._numbered(map(_in_lanes, self._bands, (each.nodes for each in run.holdings)))

    def columns(self) -> dict[str, Any]:
        """Each piece as its height and the gap below it, which are small numbers."""
        counts = np.array([len(bounds) // 2 for bounds in self._numbers], int)
        edges = np.fromiter(chain.from_iterable(self._numbers), np.int64)
        steps, firsts = np.diff(edges, prepend=0), 2 * (np.cumsum(counts) - counts)
        steps[firsts] = edges[firsts]
        return {"count": counts, "gap": steps[::2], "height": steps[1::2], "lanes": self._lanes}

    def _whole(self, nodes: NodeSet) -> Bounds:
        return nodes.bounds if self._lanes == 1 else tuple(edge * _LANES for edge in nodes.bounds)

    def _numbered(self, sets: Iterable[Bounds]) -> NDArray[np.intp]:
        numbers = self._numbers
        return np.array([numbers.setdefault(bounds, len(numbers)) for bounds in sets], np.intp)


def _in_lanes(bands: Bands, nodes: NodeSet) -> Bounds:
    """The scripts read a job's nodes from its pieces, so it gets one on each, however thin."""
    pieces = [(round(low * _LANES), round(high * _LANES)) for low, high in bands]
    pieces = [(low, high) for low, high in pieces if low < high]
    drawn = NodeSet.union_of(NodeSet(range(a // _LANES, -(-b // _LANES))) for a, b in pieces)
    pieces += (((node + 1) * _LANES - _THINNEST, (node + 1) * _LANES) for node in nodes - drawn)
    return tuple(chain.from_iterable(sorted(pieces)))
