"""Failures and checkpoints, under the explorer's charts."""

from collections.abc import Iterator

from noctule.charts.results import Results
from noctule.charts.tracks import Stretches, Track, nodes_in_spans


def tracks(run: Results) -> Iterator[Track]:
    if (failures := run.table("failures")) is not None:
        times = failures["time"]
        marks = Stretches("each failure", times, times, [0] * len(times), "events")
        yield Track("Failures", "", [*nodes_in_spans(run, lost="nodes whose work is lost"), marks])
    series = nodes_in_spans(run, checkpoint="nodes saving", recovery="recovering")
    yield Track("Checkpoints", "", series)
