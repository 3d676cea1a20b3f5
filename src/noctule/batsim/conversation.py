"""One run's requests and replies, in whichever version Batsim speaks. There is no socket here."""

from collections.abc import Callable

from noctule.batsim.driver import Driver
from noctule.batsim.protocol.batsim4 import Batsim4
from noctule.batsim.protocol.batsim5 import Batsim5, is_greeting
from noctule.batsim.protocol.codec import Codec
from noctule.model.errors import SimulationError
from noctule.model.events import Began, Ended
from noctule.model.record import Record


class Conversation:
    """`begin` makes the driver, once Batsim has said what it simulates."""

    def __init__(self, begin: Callable[[Began], Driver]) -> None:
        self.record: Record | None = None
        """Set when the reply to Batsim's last message has been made."""
        self._begin = begin
        self._codec: Codec | None = None
        self._driver: Driver | None = None

    def reply(self, frame: bytes) -> bytes:
        codec = self._codec = self._codec or _codec_for(frame)
        now, events = codec.decode(frame)
        if self._driver is None:
            if not events:  # a handshake
                return codec.encode(now, [])
            if not isinstance(events[0], Began):
                raise SimulationError(
                    "the simulator is in the middle of another run; start Batsim anew."
                )
            self._driver = self._begin(events[0])
            self._driver.tolerance = codec.tolerance
            codec.known = dict(self._driver.static or {})
            if len(events) > 1:  # Batsim 5 may submit at once, and those jobs are now known
                now, events = codec.decode(frame)
        decisions = self._driver.react(now, events)
        if events and isinstance(events[-1], Ended):
            if self._driver.record is None:
                raise SimulationError(f"Batsim ended the run too early, {self.state()}.")
            self.record, decisions = self._driver.record, []
        return codec.encode(now, decisions)

    @property
    def begun(self) -> bool:
        return self._codec is not None

    def state(self) -> str:
        return self._driver.state() if self._driver else "before the simulation began"


def _codec_for(frame: bytes) -> Codec:
    return Batsim5() if is_greeting(frame) else Batsim4()
