"""An application's period, estimated while it runs. An estimator sees each request as it is posted.

Time is the application's own progress, so that waiting for others does not distort the period.
"""

from collections import deque

from noctule.theory.io.strategies import Request

UNKNOWN = 0.01
"""Seconds. With this period, a newcomer's first transfer goes ahead of all others."""


class LearnedPeriod:
    """The mean of the iterations after the first, as in Benoit et al. (2023).

    Given the progress `since` which to count, the first iteration counts too.
    """

    def __init__(self, since: float | None = None) -> None:
        self._since = since
        self._iterations = 0

    def __call__(self, request: Request) -> float:
        end = request.progress + request.volume / request.cap
        if self._since is None:
            self._since = end
            return UNKNOWN
        self._iterations += 1
        return (end - self._since) / self._iterations or UNKNOWN


class DetectedPeriod:
    """FTIO's period of the latest transfers, or the learned one while it finds none.

    It looks again each time that the number of transfers has doubled. Unlike the mean, it sees
    through an I/O phase that is posted as several requests.
    """

    FIRST_LOOK, KEPT, SAMPLES = 4, 256, 2048

    def __init__(self) -> None:
        self._learned = LearnedPeriod()
        self._transfers: deque[tuple[float, float, float]] = deque(maxlen=self.KEPT)
        self._seen, self._next_look = 0, self.FIRST_LOOK
        self._found: float | None = None

    def __call__(self, request: Request) -> float:
        start = request.progress
        self._transfers.append((start, start + request.volume / request.cap, request.cap))
        self._seen += 1
        if self._seen == self._next_look:
            self._next_look *= 2
            self._found = self._detect()
        learned = self._learned(request)
        return self._found or learned

    def _detect(self) -> float | None:
        import numpy as np

        from noctule.theory.io.period import find_period, sample

        starts, ends, rates = zip(*self._transfers, strict=True)
        if not (span := ends[-1] - ends[0]) > self.SAMPLES * np.spacing(ends[-1]):
            return None
        # From the end of one transfer to that of another: a whole number of periods, at best.
        signal = sample(starts, ends, rates, np.linspace(ends[0], ends[-1], self.SAMPLES + 1))
        period = find_period(signal, self.SAMPLES / span)
        return period.seconds if period else None
