"""Online strategies that share a file system's bandwidth among pending transfers.

After Benoit, Herault, Perotin, Robert and Vivien (2023). A strategy is a function
`(pending, bandwidth, now, horizon) -> rates`. It gives each pending request a rate between 0 and
its cap, and the rates sum to at most `bandwidth`. `pending` is in the order of application index,
which breaks ties. `horizon` is the end of the steady window, or `math.inf`.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from math import floor, inf, log10
from typing import TypeAlias

TIE = 1e-9
"""Keys that differ by no more than this are equal, so that rounding does not break ties."""


@dataclass(slots=True, eq=False)
class Request:
    """A pending transfer, and what is known of the application that waits for it.

    Attributes:
        cap: Its highest rate: that of its nodes together, or of the file system if lower.
        volume: What is left to move.
        posted: When it was posted.
        release: When the application started.
        progress: Seconds that the application would have needed alone to get this far.
        last_end: When the application's previous transfer ended; `-math.inf` if never.
        period: The application's mean iteration length alone, as far as it is known.
        size: The application's nodes.
    """

    cap: float
    volume: float
    posted: float = 0.0
    release: float = 0.0
    progress: float = 0.0
    last_end: float = -inf
    period: float = 0.01
    size: int = 1
    write: bool = True
    job_id: str = ""

    def yield_at(self, now: float) -> float:
        """Progress over the time since the release: 1 if it has never been slowed."""
        return self.progress / (now - self.release) if now > self.release else 0.0


Strategy: TypeAlias = Callable[[Sequence[Request], float, float, float], Sequence[float]]


def greedy(pending: Sequence[Request], bandwidth: float, keys: Sequence[float]) -> list[float]:
    """Serve by rising key: each request takes its cap, or what is left."""
    rates = [0.0] * len(pending)
    if pending:  # spares the sort when the first request takes everything
        first, tied = 0, min(keys) + TIE
        while keys[first] > tied:
            first += 1
        if pending[first].cap >= bandwidth:
            rates[first] = bandwidth
            return rates
    negligible = bandwidth * 1e-12  # what rounding leaves is not worth serving
    for i in _rising(keys):
        cap = pending[i].cap
        rates[i] = cap if cap < bandwidth else bandwidth
        bandwidth -= cap
        if bandwidth <= negligible:
            break
    return rates


def fair_share(
    pending: Sequence[Request], bandwidth: float, now: float = 0.0, horizon: float = inf
) -> list[float]:
    """Slow every transfer by the same factor, as a file system does when nobody arbitrates."""
    caps = [request.cap for request in pending]
    demand = sum(caps)
    return caps if demand <= bandwidth else [cap * bandwidth / demand for cap in caps]


def fcfs(pending: Sequence[Request], bandwidth: float, now: float, horizon: float) -> list[float]:
    """Serve the oldest request first, and pass on what it cannot use."""
    return greedy(pending, bandwidth, [request.posted for request in pending])


def exclusive(
    pending: Sequence[Request], bandwidth: float, now: float, horizon: float
) -> list[float]:
    """Serve only the oldest request, even if it leaves bandwidth unused."""
    oldest = next(_rising([request.posted for request in pending]))
    rates = [0.0] * len(pending)
    rates[oldest] = min(pending[oldest].cap, bandwidth)
    return rates


def round_robin(
    pending: Sequence[Request], bandwidth: float, now: float, horizon: float
) -> list[float]:
    """Serve first the application whose last transfer is the oldest."""
    return greedy(pending, bandwidth, [request.last_end for request in pending])


def greedy_com(
    pending: Sequence[Request], bandwidth: float, now: float, horizon: float
) -> list[float]:
    """Serve first the transfer that can end soonest."""
    return greedy(pending, bandwidth, [request.volume / request.cap for request in pending])


def greedy_yield(
    pending: Sequence[Request], bandwidth: float, now: float, horizon: float
) -> list[float]:
    """Serve first the application that has been slowed the most."""
    return greedy(pending, bandwidth, _yields(pending, now))


def periodic_greedy_yield(
    pending: Sequence[Request], bandwidth: float, now: float, horizon: float
) -> list[float]:
    """Greedy-yield, which a timer also calls at a fixed interval."""
    return greedy(pending, bandwidth, _yields(pending, now))


def look_ahead_greedy_yield(
    pending: Sequence[Request], bandwidth: float, now: float, horizon: float
) -> list[float]:
    """Favour the request that leaves the best minimum yield when the next transfer ends.

    Each request in turn takes its cap, and greedy-yield shares the rest.
    """
    caps = [request.cap for request in pending]
    if sum(caps) <= bandwidth:
        return caps
    order = list(_rising(_yields(pending, now)))
    negligible = bandwidth * 1e-12
    best_score = -inf
    best: dict[int, float] = {}
    for k, favoured in enumerate(pending):
        rate = caps[k] if caps[k] < bandwidth else bandwidth
        served = {k: rate}
        left = bandwidth - rate
        step = favoured.volume / rate
        if left > negligible:
            for i in order:
                if i != k:
                    served[i] = rate = caps[i] if caps[i] < left else left
                    step = min(step, pending[i].volume / rate)
                    left -= rate
                    if left <= negligible:
                        break
        if step > horizon - now:
            step = horizon - now
        score = inf
        for i in order:  # the worst yields come first, so a loser is found out at once
            request = pending[i]
            progress = request.progress + (served[i] * step / caps[i] if i in served else 0.0)
            later = progress / (now - request.release + step)
            if later < score:
                score = later
                if score <= best_score + TIE:
                    break
        else:
            best_score, best = score, served
    rates = [0.0] * len(pending)
    for i, rate in best.items():
        rates[i] = rate
    return rates


def set_10(pending: Sequence[Request], bandwidth: float, now: float, horizon: float) -> list[float]:
    """Group applications by the magnitude of their period; shorter periods get larger shares.

    The IO-Sets heuristic of Boito, Pallez, Teylo and Vidal (2022). The set of an application is
    s = round(log10(period)), and sets share the bandwidth in proportion to 10^-s. A set that cannot
    use its share leaves the rest to the others. Inside a set, the oldest request goes first.
    """
    rates = [request.cap for request in pending]
    if sum(rates) <= bandwidth:
        return rates
    sets: dict[float, list[int]] = {}
    for i, request in enumerate(pending):
        sets.setdefault(10.0 ** -set_of(request.period), []).append(i)
    demands = {priority: sum([rates[i] for i in members]) for priority, members in sets.items()}
    # In this order the sets that are sated come first, and one pass splits the rest again.
    priorities = sorted(sets, key=lambda priority: demands[priority] / priority)
    for place, priority in enumerate(priorities):
        share = min(demands[priority], bandwidth * (priority / sum(priorities[place:])))
        bandwidth -= share
        members = sets[priority]
        inside = fcfs([pending[i] for i in members], share, now, horizon)
        for i, rate in zip(members, inside, strict=True):
            rates[i] = rate
    return rates


def set_of(period: float) -> int:
    """The set of an application under Set-10. Halves round up."""
    return floor(log10(period) + 0.5)


def best_next_event(
    pending: Sequence[Request], bandwidth: float, now: float, horizon: float
) -> list[float]:
    """Search for the rates that give the best minimum yield at the next foreseeable event."""
    caps = [request.cap for request in pending]
    if sum(caps) <= bandwidth:
        return caps
    from noctule.theory.io.next_event import search  # numpy, which the other strategies spare

    return search(pending, bandwidth, now, horizon)


STRATEGIES: dict[str, Strategy] = {
    "fair-share": fair_share,
    "fcfs": fcfs,
    "exclusive": exclusive,
    "round-robin": round_robin,
    "greedy-com": greedy_com,
    "greedy-yield": greedy_yield,
    "periodic-greedy-yield": periodic_greedy_yield,
    "look-ahead-greedy-yield": look_ahead_greedy_yield,
    "set-10": set_10,
    "best-next-event": best_next_event,
}


def _yields(pending: Sequence[Request], now: float) -> list[float]:
    # Request.yield_at, inlined: this line runs for every pending request at every event.
    return [r.progress / (now - r.release) if now > r.release else 0.0 for r in pending]


def _rising(keys: Sequence[float]) -> Iterator[int]:
    """The positions by rising key. Keys within `TIE` of each other go by position."""
    order = sorted(range(len(keys)), key=keys.__getitem__)
    first, count = 0, len(order)
    while first < count:
        tied = keys[order[first]] + TIE
        last = first + 1
        while last < count and keys[order[last]] <= tied:
            last += 1
        if last == first + 1:
            yield order[first]
        else:
            yield from sorted(order[first:last])
        first = last
