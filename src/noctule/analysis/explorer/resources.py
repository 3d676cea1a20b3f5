"""What the explorer needs of shared nodes and pools: their tracks, and the facts of a verdict."""

from collections.abc import Iterator
from math import inf
from typing import Any

import numpy as np
from numpy.typing import NDArray

from noctule.charts.results import Results
from noctule.charts.tracks import Stretches, Track
from noctule.model.errors import InputError
from noctule.model.nodeset import NodeSet
from noctule.model.record import ALLOWED, AMOUNTS


def sharing_of(run: Results) -> dict[str, Any] | None:
    if not (kinds := run.kinds):
        return None
    index, texts = run.jobs[ALLOWED].factorize()
    return {
        "kindOfNode": np.array(kinds.of_node),
        "capacities": np.array(kinds.capacities).ravel(),
        "amounts": run.jobs[list(AMOUNTS)].to_numpy(float).ravel(),
        "allowed": [list(NodeSet(text)) for text in texts],
        "allowedOfJob": index,
    }


def pools_of(run: Results) -> Iterator[tuple[str, float, NDArray[np.float64]]]:
    """Each pool's name and size, and every job's need of it."""
    if (pools := run.table("pools")) is None:
        return
    try:
        for name, size, column in zip(pools["name"], pools["size"], pools["column"], strict=True):
            needs = np.array([float(cell or 0) for cell in run.jobs[str(column)]])
            yield str(name), float(size), np.nan_to_num(needs)
    except (LookupError, ValueError):
        raise InputError(
            f"{run.path or run.name}: pools.csv does not match jobs.csv; copy the folder again."
        ) from None


def resource_tracks(run: Results, rows: NDArray[np.intp]) -> Iterator[Track]:
    """`rows` is the job of each of the run's normal attempts."""
    normal = run.normal_attempts
    times = normal["starting_time"], normal["finish_time"]
    if kinds := run.kinds:
        held, totals = run.amounts_held()
        series = [
            Stretches(name, *times, held[:, at] / totals[at])
            for at, name in enumerate(("cores", "memory", "GPUs"))
            if totals[at] and all(has[at] < inf for has in kinds.capacities)
        ]
        yield Track("Resources held", "share", series)
    pools = [
        Stretches(name, *times, needs[rows] / size) for name, size, needs in pools_of(run) if size
    ]
    yield Track("Pools held", "share", pools)
