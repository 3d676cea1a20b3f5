"""The transfers that are pending at the PFS, and the rates that a strategy gives them."""

from bisect import bisect_left, insort
from collections.abc import Callable, Sequence
from math import inf
from operator import attrgetter
from typing import Any, Generic, TypeAlias, TypeVar

from noctule.model.phases import Transfer
from noctule.model.record import Table
from noctule.model.storage import BurstBuffer, Storage
from noctule.theory.io.strategies import Request, Strategy, fair_share

Owner = TypeVar("Owner")
Recall: TypeAlias = Callable[[Sequence[Request], float], float]


class Flow(Request, Generic[Owner]):
    """A request with the runner's bookkeeping. An attempt uses one for all its transfers.

    Attributes:
        index: The application's place in a tie.
        rate: What it has been given.
        due: When it ends at that rate.
        unit: Bytes per unit of its volume. Where reads and writes share the PFS at different
            speeds, a read counts as the write that would take as long.
        peak: What its nodes could send, were the PFS no limit.
    """

    __slots__ = ("due", "index", "owner", "peak", "rate", "unit")

    def __init__(self, owner: Owner, index: int) -> None:
        super().__init__(0.0, 0.0)
        self.owner = owner
        self.index = index
        self.rate = self.peak = 0.0
        self.due = inf
        self.unit = 1.0


class Channel(Generic[Owner]):
    """One bandwidth and the transfers that share it, by a fluid model.

    Attributes:
        stale: Whether the strategy must be asked again.
        due: When the next transfer ends, or the rates must change for another reason.
        recall: Gives the time at which the strategy wants to be asked again, if nothing happens.
        on_change: Told of a flow whose rate is about to change, with the time and the new rate,
            which is None when the transfer is over.
    """

    def __init__(self, bandwidth: float, strategy: Strategy) -> None:
        self.bandwidth = bandwidth
        self.strategy = strategy
        self.pending: list[Flow[Owner]] = []
        self.stale = False
        self.due = inf
        self.recall: Recall | None = None
        self.on_change: Callable[[Flow[Owner], float, float | None], None] | None = None
        self._moving: list[Flow[Owner]] = []
        self._clock = 0.0

    def post(self, flow: Flow[Owner], now: float) -> None:
        flow.posted = now
        flow.rate = 0.0
        if self.on_change:
            self.on_change(flow, now, 0.0)
        insort(self.pending, flow, key=_INDEX)
        self.stale = True

    def withdraw(self, flow: Flow[Owner], now: float) -> None:
        """Take out a transfer, ended or not."""
        if now > self._clock:
            self.advance(now)
        self.pending.remove(flow)
        if flow.rate:
            self._moving.remove(flow)
        if self.on_change:
            self.on_change(flow, now, None)
        self.stale = True

    def advance(self, now: float) -> None:
        """Move the volumes at the current rates."""
        seconds = now - self._clock
        if seconds > 0:
            self._clock = now
            for flow in self._moving:
                moved = flow.rate * seconds
                flow.volume -= moved
                flow.progress += moved / flow.cap

    def progress_of(self, flow: Flow[Owner], now: float) -> float:
        """Read without advancing, so that measuring a run does not change how it rounds."""
        return flow.progress + flow.rate * (now - self._clock) / flow.cap

    def ending_by(self, time: float) -> list[Flow[Owner]]:
        self.stale = True
        moving = self._moving
        if len(moving) == 1 and moving[0].due <= time:
            return moving.copy()
        return [flow for flow in moving if flow.due <= time]

    def share(self, now: float, horizon: float) -> None:
        """Ask the strategy for new rates. The channel must have been advanced to `now`."""
        pending = self.pending
        self._apply(self.strategy(pending, self.bandwidth, now, horizon) if pending else (), now)

    def _apply(self, rates: Sequence[float], now: float) -> None:
        self._moving = moving = []
        soonest = inf
        on_change = self.on_change
        for flow, rate in zip(self.pending, rates):  # noqa: B905 (a keyword costs 3% of a run)
            if rate != flow.rate:
                if on_change:
                    on_change(flow, now, rate)
                flow.rate = rate
            if rate:
                moving.append(flow)
                flow.due = due = now + flow.volume / rate
                if due < soonest:
                    soonest = due
        if self.recall and self.pending:
            soonest = min(soonest, self.recall(self.pending, now))
        self.due = soonest
        self.stale = False


class FairChannel(Channel[Owner]):
    """`fair_share` at a cost that does not grow with the number of transfers.

    It slows them all by one factor, so one clock can count the seconds alone that each has moved.
    A flow's `due` is on that clock, and its `volume` and `progress` stay as they were posted.
    """

    def __init__(self, bandwidth: float) -> None:
        super().__init__(bandwidth, fair_share)
        self._ends: list[tuple[float, int, Flow[Owner]]] = []
        self._demand = self._moved = 0.0  # `_moved` was on the clock at the time `_clock`
        self._pace = 1.0

    def post(self, flow: Flow[Owner], now: float) -> None:
        if not self._ends:  # a fresh start, so that rounding does not add up
            self._clock, self._demand, self._moved = now, 0.0, 0.0
        flow.due = self._moved + (now - self._clock) * self._pace + flow.volume / flow.cap
        self._demand += flow.cap
        insort(self._ends, (flow.due, flow.index, flow))
        Channel.post(self, flow, now)

    def withdraw(self, flow: Flow[Owner], now: float) -> None:
        del self._ends[bisect_left(self._ends, (flow.due, flow.index))]
        self.pending.remove(flow)
        self._demand -= flow.cap
        if self.on_change:
            self.on_change(flow, now, None)
        self.stale = True

    def advance(self, now: float) -> None:
        pass

    def progress_of(self, flow: Flow[Owner], now: float) -> float:
        left = flow.due - self._moved - (now - self._clock) * self._pace
        return flow.progress + max(flow.volume / flow.cap - left, 0.0)

    def ending_by(self, time: float) -> list[Flow[Owner]]:
        self.stale = True
        ending = []
        for due, _, flow in self._ends:
            if self._clock + (due - self._moved) / self._pace > time:
                break
            ending.append(flow)
        return ending if len(ending) == 1 else sorted(ending, key=_INDEX)

    def share(self, now: float, horizon: float) -> None:
        self._moved += (now - self._clock) * self._pace
        self._clock, self.stale = now, False
        bandwidth, demand = self.bandwidth, self._demand
        self._pace = pace = bandwidth / demand if demand > bandwidth else 1.0
        self.due = now + (self._ends[0][0] - self._moved) / pace if self._ends else inf
        if on_change := self.on_change:  # which may unset itself
            for flow, rate in zip(self.pending, fair_share(self.pending, bandwidth), strict=True):
                if rate != flow.rate:
                    on_change(flow, now, rate)
                    flow.rate = rate


class BufferedChannel(Channel[Owner]):
    """A channel whose writes go through a burst buffer (Aupy, Beaumont and Eyraud-Dubois 2018).

    While the buffer has room, writers are bound only by their nodes and the buffer's bandwidth.
    The strategy shares the PFS among readers, and what they leave drains the buffer. When it is
    full, the writers are stalled: they too get only what the strategy gives them of the PFS.
    """

    def __init__(
        self, bandwidth: float, strategy: Strategy, buffer: BurstBuffer, trace_rows: int
    ) -> None:
        super().__init__(bandwidth, strategy)
        self.buffer = buffer
        self.content = self.peak = self.stalled_seconds = 0.0
        self.history = Table(("time", "bytes"))
        self._trace_rows = trace_rows
        self._growth = 0.0
        self._stalled = False
        self._target = (inf, 0.0)  # when the content reaches which level

    def advance(self, now: float) -> None:
        seconds = now - self._clock
        if seconds > 0:
            self.content = min(max(self.content + self._growth * seconds, 0.0), self.buffer.size)
            self.peak = max(self.peak, self.content)
            self.stalled_seconds += seconds * self._stalled
        super().advance(now)

    def ending_by(self, time: float) -> list[Flow[Owner]]:
        if self._target[0] <= time:
            self.content = self._target[1]  # exactly, whatever the rounding
        return super().ending_by(time)

    def share(self, now: float, horizon: float) -> None:
        pending, buffer = self.pending, self.buffer
        cached = self._from_buffer()
        readers = [flow for flow in pending if not flow.write and flow not in cached]
        reads = self.strategy(readers, self.bandwidth, now, horizon) if readers else ()
        near = [*(flow for flow in pending if flow.write), *cached]
        asked = [Request(min(f.peak * f.unit, buffer.bandwidth), f.volume) for f in near]
        served = fair_share(asked, buffer.bandwidth)
        writes = sum(served[: len(near) - len(cached)])
        staging = self._stage(
            self.bandwidth - sum(reads), writes, sum(served[len(near) - len(cached) :])
        )
        rates = {flow: rate / flow.unit for flow, rate in zip(near, served, strict=True)}
        rates.update(zip(readers, reads, strict=True))
        growth = writes + sum(reads) + staging - self.bandwidth
        floor = buffer.lazy * buffer.size
        if abs(growth) <= self.bandwidth * 1e-12 or (growth < 0 and self.content <= floor):
            growth = 0.0

        self._stalled = growth > 0 and self.content >= buffer.size
        if self._stalled:
            growth = 0.0
            far = [flow for flow in pending if flow not in cached]
            rates.update(zip(far, self.strategy(far, self.bandwidth, now, horizon), strict=True))
        self._apply([rates[flow] for flow in pending], now)

        if growth != self._growth and len(self.history.rows) < self._trace_rows:
            self.history.rows.append((now, self.content))
        self._growth = growth
        level = buffer.size if growth > 0 else floor
        self._target = (now + (level - self.content) / growth if growth else inf), level
        self.due = min(self.due, self._target[0])

    def _from_buffer(self) -> Sequence[Flow[Owner]]:
        """The reads that find their bytes in the buffer."""
        return ()

    def _stage(self, spare: float, writes: float, freeing: float) -> float:
        """What staging takes of the PFS's `spare` rate, as jobs write to and read the buffer."""
        return 0.0


class FileSystem(Generic[Owner]):
    """The channel for writes and the one for reads, which are the same unless it is duplex."""

    def __init__(
        self,
        storage: Storage,
        strategy: Strategy,
        trace_rows: int = 0,
        writes: Channel[Owner] | None = None,
    ) -> None:
        self.storage = storage
        total = storage.write.total
        self.writes: Channel[Owner] = writes or (
            BufferedChannel(total, strategy, storage.buffer, trace_rows)
            if storage.buffer
            else _channel(total, strategy)
        )
        self.reads = _channel(storage.read.total, strategy) if storage.duplex else self.writes
        self.channels = (self.writes, self.reads) if storage.duplex else (self.writes,)

    def post(self, flow: Flow[Owner], transfer: Transfer, now: float) -> Channel[Owner]:
        flow.write = transfer.write
        if transfer.write:
            channel, (total, node) = self.writes, self.storage.write
        else:
            channel, (total, node) = self.reads, self.storage.read
        flow.unit = unit = total / channel.bandwidth
        flow.peak = peak = flow.size * node / unit
        flow.cap = peak if peak < channel.bandwidth else channel.bandwidth
        flow.volume = transfer.volume / unit
        channel.post(flow, now)
        return channel


def _channel(bandwidth: float, strategy: Strategy) -> Channel[Any]:
    return FairChannel(bandwidth) if strategy is fair_share else Channel(bandwidth, strategy)


_INDEX = attrgetter("index")
