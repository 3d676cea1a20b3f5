"""Holds a server's dialogue with a scheduler over ZeroMQ, as Batsim does."""

from collections.abc import Generator
from contextlib import suppress
from time import perf_counter
from typing import TextIO

import zmq

from noctule.batsim.session import MAX_MESSAGE_BYTES, MAX_RECEIVED_BYTES, too_long
from noctule.model.errors import InputError, SimulationError

_PATIENCE_MS = 500
"""How often a silent scheduler is checked for having gone. One that thinks may take for ever."""


def converse(
    dialogue: Generator[bytes, bytes, None], endpoint: str, echo: TextIO | None = None
) -> float:
    """Connect to the scheduler and talk until the end. Returns the seconds spent waiting for it."""
    waited = 0.0
    with zmq.Context() as context, context.socket(zmq.REQ) as socket:
        socket.setsockopt(zmq.LINGER, 0)
        socket.setsockopt(zmq.MAXMSGSIZE, MAX_RECEIVED_BYTES)
        socket.setsockopt(zmq.RCVTIMEO, _PATIENCE_MS)
        with socket.get_monitor_socket(zmq.EVENT_DISCONNECTED) as departures:
            try:
                socket.connect(endpoint)
            except zmq.ZMQError as error:
                raise InputError(
                    f"cannot connect to {endpoint!r} ({error.strerror}); give --socket-endpoint "
                    "as in tcp://localhost:28000 or ipc://PATH."
                ) from None
            with suppress(StopIteration):
                request = next(dialogue)
                while True:
                    asked = perf_counter()
                    socket.send(request)
                    reply = _receive(socket, departures, endpoint)
                    if len(reply) > MAX_MESSAGE_BYTES:
                        raise too_long("the scheduler", reply)
                    waited += perf_counter() - asked
                    if echo:
                        print(f"Sent {request.decode()}", file=echo)
                        print(f"Received {reply.decode(errors='replace')}", file=echo)
                    request = dialogue.send(reply)
    return waited


def _receive(socket: zmq.Socket[bytes], departures: zmq.Socket[bytes], endpoint: str) -> bytes:
    while True:
        try:
            return socket.recv()
        except zmq.Again:
            if departures.poll(0) and not socket.poll(0):
                raise SimulationError(
                    f"the scheduler at {endpoint} left before the end; see its own output."
                ) from None
