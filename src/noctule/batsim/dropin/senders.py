"""What runs on the master host and writes to Batsim's server: the files' readers and the reply."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import TypeAlias, TypeVar

from noctule.batsim.protocol.batsim4_server import Reply, ReplyEvent
from noctule.engine.clock import Clock

Note: TypeAlias = Callable[[], None]
"""What the server does when the note arrives."""
Sender: TypeAlias = Iterator[float | Note]
"""Yields seconds to sleep, or a note. It goes on when it wakes, or when the note has arrived."""

T = TypeVar("T")


def feed(
    clock: Clock,
    items: Iterable[tuple[float, T]],
    act: Callable[[T], None],
    on_due: Callable[[], None],
    farewell: Note,
) -> Sender:
    """A greeting, one note for the items of each date, and a farewell.

    `on_due` is called when an item's date comes, and `act` when its note has arrived.
    """
    yield nothing
    woke = clock.now
    due: list[T] = []
    for time, item in items:
        if time > woke:
            if due:
                yield partial(_each, act, due)
            due = []
            yield time - woke  # as in Batsim, it oversleeps by the time that the last note took
            woke = clock.now
        due.append(item)
        on_due()
    if due:
        yield partial(_each, act, due)
    yield farewell


def replay(clock: Clock, reply: Reply, apply: Callable[[ReplyEvent], None], done: Note) -> Sender:
    """One note for each event, not before its time, and one to say that the scheduler is ready."""
    for event in reply.events:
        if event.timestamp > clock.now:
            yield event.timestamp - clock.now
        yield partial(apply, event)
    if reply.now > clock.now:
        yield reply.now - clock.now
    yield done


def nothing() -> None:
    pass


def _each(act: Callable[[T], None], items: list[T]) -> None:
    for item in items:
        act(item)
