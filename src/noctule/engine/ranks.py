"""A usage trace as it runs: ranks that advance on their own, and report to the job's first host."""

from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Generic, TypeVar

from noctule.model.platform import Platform
from noctule.model.profiles import Homogeneous, Parallel, Profile, UsageTrace

_REPORT = Parallel((0.0, 0.0), (0.0, 4.0, 0.0, 0.0))
"""Four bytes from the first executor to the second."""

Part = TypeVar("Part")


class Ranks(Generic[Part]):
    """`launch(step, executors, then)` starts one task, and `on_end` is called after the last.

    Attributes:
        parts: The task that each rank is in. Whoever stops the job must stop these.
    """

    def __init__(
        self,
        trace: UsageTrace,
        platform: Platform,
        executors: Sequence[int],
        launch: Callable[[Profile, Sequence[int], Callable[[Any], None]], Part],
        on_end: Callable[[], None],
    ) -> None:
        self._trace, self._launch, self._on_end = trace, launch, on_end
        places = trace.places or range(len(trace.ranks))
        self._hosts = [executors[place % len(executors)] for place in places]
        self._cores = [platform.host(host).cores for host in self._hosts]
        self._first = min(executors)
        self._finished: deque[int] = deque()
        self.parts: dict[int, Part] = {}
        for rank in range(len(trace.ranks)):
            self._play(rank, 0)

    def _play(self, rank: int, line: int, _: object = None) -> None:
        lines = self._trace.ranks[rank]
        if line < len(lines):
            share, flops = lines[line]
            cores = max(1, int(share * self._cores[rank] + 0.5))
            then = partial(self._play, rank, line + 1)
            self.parts[rank] = self._launch(Homogeneous(flops), [self._hosts[rank]] * cores, then)
            return
        self.parts.pop(rank, None)
        self._finished.append(rank)
        if len(self._finished) == 1:
            self._report()

    def _report(self) -> None:
        """The first host hears one rank at a time."""
        rank = self._finished[0]
        self.parts[rank] = self._launch(_REPORT, [self._hosts[rank], self._first], self._heard)

    def _heard(self, _: object) -> None:
        del self.parts[self._finished.popleft()]
        if self._finished:
            self._report()
        elif not self.parts:
            self._on_end()
