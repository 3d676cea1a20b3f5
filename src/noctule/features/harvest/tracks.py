"""Best-effort tasks and the load that they cause, under the explorer's charts."""

from collections.abc import Iterator

from noctule.charts.results import Results
from noctule.charts.tracks import Track, nodes_in, steps


def tracks(run: Results) -> Iterator[Track]:
    if len(tasks := run.task_attempts):
        until = run.summary.get("harvest_trace_end")
        yield Track("Best-effort tasks", "", [nodes_in("nodes", tasks)], until)
    if (loop := run.table("harvest")) is not None:
        load = steps(run, "load", loop["time"], loop["load"])
        reference = steps(run, "reference", loop["time"], loop["reference"], limit=True)
        yield Track("File server", "", [load, reference])
