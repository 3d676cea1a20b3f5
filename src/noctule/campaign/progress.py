"""Progress over runs, with the time left."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic

from noctule.model.units import format_duration
from noctule.simulation.preparation import Progress

_SECONDS_BETWEEN_LINES = 30


@contextmanager
def progress_bar(label: str) -> Iterator[Progress]:
    """A bar on a terminal. Elsewhere, as in the log of a batch job, a line now and then."""
    if not sys.stderr.isatty():
        yield _Lines(label)
        return
    from rich import console, markup, progress

    with progress.Progress(
        *progress.Progress.get_default_columns(),
        "left",
        progress.MofNCompleteColumn(),
        console=console.Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        speed_estimate_period=3600,  # the default, 30 s, gives no estimate for long runs
        refresh_per_second=2,
    ) as bar:
        task = bar.add_task(markup.escape(label), total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


class _Lines:
    def __init__(self, label: str) -> None:
        self._label = label
        self._start = self._last = monotonic()

    def __call__(self, done: int, total: int) -> None:
        now = monotonic()
        if not done:
            self._start = self._last = now
        elif now - self._last >= _SECONDS_BETWEEN_LINES and done < total:
            self._last = now
            left = format_duration(round((now - self._start) / done * (total - done)))
            print(f"{self._label}: {done:,} of {total:,}, about {left} left", file=sys.stderr)
