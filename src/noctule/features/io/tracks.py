"""The file system's bandwidth, under the explorer's charts."""

from collections.abc import Iterator

from noctule.charts.results import Results
from noctule.charts.tracks import Stretches, Track, steps


def tracks(run: Results) -> Iterator[Track]:
    if (rates := run.table("bandwidth")) is not None:
        rates = rates[rates["rate"] > 0]
        used = Stretches("used", rates["start"], rates["end"], rates["rate"])
        peak = steps(run, "limit", [run.span[0]], [run.summary["io_bandwidth"]], limit=True)
        yield Track("File system", "B/s", [used, peak], run.summary.get("io_trace_end"))
