"""Energy, as the exact integral of each host's power."""

from collections.abc import Iterable

from noctule.engine.clock import Clock


class Meter:
    """Each host draws a constant power between two calls of `draw`, booked to one account."""

    def __init__(self, clock: Clock, hosts: int, accounts: int) -> None:
        self._clock = clock
        self._trace: list[tuple[float, float]] = []
        self._watts = [0.0] * hosts
        self._account = [0] * hosts
        self._holders = [0] * hosts
        self._since = [0.0] * hosts
        self._joules_per_holder = [0.0] * hosts
        self._account_watts = [0.0] * accounts
        self._account_joules = [0.0] * accounts
        self._accounts_since = 0.0

    def draw(self, host: int, watts: float, account: int, holders: int) -> None:
        """From now on the host draws `watts`, which its `holders` jobs split equally."""
        self._charge(host)
        self._charge_accounts()
        self._account_watts[self._account[host]] -= self._watts[host]
        self._account_watts[account] += watts
        self._watts[host], self._account[host], self._holders[host] = watts, account, holders

    def per_holder(self, hosts: Iterable[int]) -> float:
        """A counter of joules: a job's energy is its rise while the job holds these hosts."""
        total = 0.0
        for host in hosts:
            self._charge(host)
            total += self._joules_per_holder[host]
        return total

    def by_account(self) -> list[float]:
        """Joules since time 0."""
        self._charge_accounts()
        return self._account_joules.copy()

    def total(self) -> float:
        return sum(self.by_account())

    def trace(self) -> list[tuple[float, float]]:
        """`(time, watts)` for each change in the power of the whole platform, and for now."""
        self._charge_accounts()
        return [*self._trace, (self._clock.now, round(sum(self._account_watts), 6))]

    def _charge(self, host: int) -> None:
        if seconds := self._clock.now - self._since[host]:
            joules = self._watts[host] * seconds
            self._since[host] = self._clock.now
            if self._holders[host]:
                self._joules_per_holder[host] += joules / self._holders[host]

    def _charge_accounts(self) -> None:
        if seconds := self._clock.now - self._accounts_since:
            for account, watts in enumerate(self._account_watts):
                self._account_joules[account] += watts * seconds
            watts = round(sum(self._account_watts), 6)  # sums kept by differences gather dust
            if not self._trace or self._trace[-1][1] != watts:
                self._trace.append((self._accounts_since, watts))
            self._accounts_since = self._clock.now
