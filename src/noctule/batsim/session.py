"""The scheduler's ZeroMQ socket."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from errno import ECONNREFUSED
from socket import AF_UNIX
from socket import socket as UnixSocket
from stat import S_ISSOCK
from time import monotonic
from typing import Protocol, TypeVar

import zmq
from zmq.utils.monitor import recv_monitor_message

from noctule.model.errors import InputError

MAX_MESSAGE_BYTES = 256 * 2**20
MAX_RECEIVED_BYTES = 2 * MAX_MESSAGE_BYTES
"""Past this ZeroMQ drops the peer in silence. Below it, we can say what is wrong."""
_CHECK_EVERY_MS = 100
_HAS_MORE = zmq.RCVMORE
_FAREWELL = b"The scheduler has failed; see its own output."
"""No valid reply, so that a Batsim which would wait for ever stops."""

R = TypeVar("R", covariant=True)
Watch = Callable[[float, bool], None]
"""Called while nothing comes, with the seconds of silence and whether the peer has left."""


def too_long(sender: str, message: bytes) -> InputError:
    return InputError(
        f"{sender} sent a message of {len(message):,} bytes, past the limit of "
        f"{MAX_MESSAGE_BYTES // 2**20} MiB; use fewer hosts, jobs or profiles."
    )


class Replier(Protocol[R]):
    @property
    def record(self) -> R | None:
        """The result, once the last reply has been made."""

    def reply(self, frame: bytes) -> bytes: ...


class Session:
    def __init__(self, socket: zmq.Socket[bytes], monitor: zmq.Socket[bytes]) -> None:
        self._socket, self._monitor = socket, monitor
        self._peers = 0

    @property
    def endpoint(self) -> str:
        """Where it is bound, with the port filled in if that was left to the system."""
        return self._socket.getsockopt_string(zmq.LAST_ENDPOINT)

    def converse(self, replier: Replier[R], watch: Watch) -> R:
        """Answer every request up to the last. Only `watch` can end a wait, by raising."""
        socket, spoken = self._socket, False
        while replier.record is None:
            try:
                request = socket.recv()
            except zmq.Again:
                request = self._wait(watch, spoken)
            spoken = True
            try:
                if socket.get(_HAS_MORE):
                    socket.recv_multipart()
                if len(request) > MAX_MESSAGE_BYTES:
                    raise too_long("Batsim", request)
                reply = replier.reply(request)
            except BaseException:
                with suppress(zmq.ZMQError):
                    socket.send(_FAREWELL, zmq.NOBLOCK)
                raise
            socket.send(reply)
        return replier.record

    def _wait(self, watch: Watch, spoken: bool) -> bytes:
        since = monotonic()
        while True:
            while self._monitor.poll(0):
                arrived = recv_monitor_message(self._monitor)["event"] == zmq.EVENT_ACCEPTED
                self._peers += 1 if arrived else -1
            if self._socket.poll(_CHECK_EVERY_MS):
                return self._socket.recv()
            watch(monotonic() - since, spoken and not self._peers)


@contextmanager
def listen(endpoint: str) -> Iterator[Session]:
    """Bind, and release the endpoint on the way out whatever happens."""
    if endpoint.startswith("ipc://") and (obstacle := _obstacle(endpoint.removeprefix("ipc://"))):
        raise InputError(f"cannot listen at {endpoint!r}: {obstacle}; give -s another path.")
    with zmq.Context() as context, context.socket(zmq.REP) as socket:
        socket.setsockopt(zmq.LINGER, 2000)
        socket.setsockopt(zmq.RCVTIMEO, _CHECK_EVERY_MS)
        socket.setsockopt(zmq.MAXMSGSIZE, MAX_RECEIVED_BYTES)
        with socket.get_monitor_socket(zmq.EVENT_ACCEPTED | zmq.EVENT_DISCONNECTED) as monitor:
            try:
                socket.bind(endpoint.replace("://localhost:", "://127.0.0.1:"))
            except zmq.ZMQError as error:
                raise InputError(
                    f"cannot listen at {endpoint!r} ({zmq.strerror(error.errno or 0)}); "
                    "give -s a free endpoint, as in tcp://127.0.0.1:28001 or ipc://PATH."
                ) from None
            try:
                yield Session(socket, monitor)
            finally:
                socket.disable_monitor()


def _obstacle(path: str) -> str | None:
    """ZeroMQ deletes whatever has the name. That is right only for a socket that nobody holds."""
    if not os.path.lexists(path):
        return None
    if not S_ISSOCK(os.lstat(path).st_mode):
        return "a file has that name, and stays untouched"
    with UnixSocket(AF_UNIX) as probe:
        probe.setblocking(False)
        with suppress(OSError):  # as when the path is too long
            if probe.connect_ex(path) == ECONNREFUSED:
                return None
    return "another program is listening there"
