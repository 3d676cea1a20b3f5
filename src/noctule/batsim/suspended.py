"""A backend that is one long call, such as a conversation with Batsim, made to stop and go on."""

from collections.abc import Callable

from greenlet import getcurrent, greenlet

from noctule.core.dispatcher import Dispatcher
from noctule.model.record import Record


class SuspendedBackend:
    """`play` runs on a stack of its own, which `dispatcher.suspend` leaves and `run` resumes."""

    def __init__(self, dispatcher: Dispatcher, play: Callable[[], Record]) -> None:
        self._stack = greenlet(play)
        dispatcher.suspend = _to_caller

    def run(self) -> Record | None:
        self._stack.parent = getcurrent()
        record: Record | None = self._stack.switch()
        return record

    def close(self) -> None:
        """Unwind the call, which stops Batsim and removes its files."""
        if self._stack:
            self._stack.parent = getcurrent()
            self._stack.throw()


def _to_caller() -> None:
    caller = getcurrent().parent
    assert caller is not None
    caller.switch(None)
