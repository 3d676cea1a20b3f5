"""The series, and what the machine emits and costs, under the explorer's charts."""

from collections.abc import Iterator

import numpy as np

from noctule.charts.results import Results
from noctule.charts.tracks import Track, steps
from noctule.features.carbon.kinds import KINDS
from noctule.model.units import HOUR

_RATES = {"carbon": "Emissions (g/h)", "price": "Cost per hour"}


def tracks(run: Results) -> Iterator[Track]:
    for kind in KINDS:
        if (table := run.table(kind.name)) is None or (power := run.table("power")) is None:
            continue
        label = f"{kind.label} ({kind.unit})"
        yield Track(label, "", [steps(run, kind.name, table["time"], table[kind.column])])
        times = np.union1d(table["time"], power["time"])
        value, watts = (
            rows[name].to_numpy()[np.searchsorted(rows["time"], times, "right") - 1]
            for rows, name in ((table, kind.column), (power, "watts"))
        )
        rate = steps(run, "machine", times, value * watts * HOUR / kind.joules)
        yield Track(_RATES[kind.name], "", [rate])
