"""Power and sleep, under the explorer's charts."""

from collections.abc import Iterator

from noctule.charts.results import Results
from noctule.charts.tracks import Track, nodes_in_spans, steps


def tracks(run: Results) -> Iterator[Track]:
    if (power := run.table("power")) is not None:
        series = [steps(run, "drawn", power["time"], power["watts"])]
        if (cap := run.table("power_cap")) is not None:
            series.append(steps(run, "cap", cap["time"], cap["watts"], limit=True))
        yield Track("Power", "W", series)
    yield Track("Sleep", "", nodes_in_spans(run, asleep="nodes asleep", switching="switching"))
