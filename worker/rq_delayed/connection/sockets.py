"""Makes a connection's timeout count silence, however long a transfer takes.

Python's own timeout limits a whole `sendall`. It also runs while we wait for the reply to a request that
is still leaving the kernel's send buffer, which holds megabytes. Either way, a large request on a slow
link would time out at every try.
"""

import fcntl
import socket
import sys
import termios
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from redis.connection import ConnectionPool

T = TypeVar("T")
Address = tuple[str, int]

# A wait is cut into this many, with a look at the send buffer after each. A prompt reply costs no look.
LOOKS = 10


def time_out_on_silence(pool: ConnectionPool) -> None:
    class PatientConnection(pool.connection_class):  # type: ignore[misc,name-defined]
        def _connect(self) -> PatientSocket:
            return PatientSocket(super()._connect())

    pool.connection_class = PatientConnection


class PatientSocket:
    """Stands in for a TCP, TLS or unix socket. It times out only if no byte moves either way."""

    def __init__(self, wrapped: socket.socket) -> None:
        self._socket = wrapped
        self._is_gevents = hasattr(wrapped, "hub")
        self.settimeout(wrapped.gettimeout())

    def __getattr__(self, name: str) -> Any:
        return getattr(self._socket, name)

    def gettimeout(self) -> float | None:
        return self._timeout

    def settimeout(self, timeout: float | None) -> None:
        self._timeout = timeout
        self._socket.settimeout(timeout and timeout / LOOKS)

    def recv(self, *args: Any) -> bytes:
        return self._until_silence(self._socket.recv, *args)

    def recv_into(self, *args: Any) -> int:
        return self._until_silence(self._socket.recv_into, *args)

    def sendall(self, data: bytes | memoryview) -> None:
        rest = memoryview(data).cast("B")
        while rest:
            rest = rest[self._until_silence(self._socket.send, rest) :]

    def cut(self) -> None:
        """Ends the connection from any thread. Whoever waits on it wakes, as if Redis had closed it."""
        with suppress(OSError):
            # Not a TLS socket's own `shutdown`, which takes the encryption away from under its user.
            socket.socket.shutdown(self._socket, socket.SHUT_RDWR)

    def _until_silence(self, call: Callable[..., T], *args: Any) -> T:
        if self._is_gevents:
            _move_to_this_thread(self._socket)
        silent_looks = unsent = 0
        while True:
            try:
                return call(*args)
            except TimeoutError as error:
                before, unsent = unsent, self._unsent_bytes()
                silent_looks = 0 if unsent < before else silent_looks + 1
                if silent_looks == LOOKS or error.errno:  # with an errno, the kernel has given up
                    raise

    def _unsent_bytes(self) -> int:
        """What the other end has yet to acknowledge. Linux tells; elsewhere it may always be 0."""
        try:
            return int.from_bytes(fcntl.ioctl(self._socket, termios.TIOCOUTQ, bytes(4)), sys.byteorder)
        except (OSError, ValueError):  # the latter if another thread has closed the socket
            return 0


def _move_to_this_thread(gevents: Any) -> None:
    """gevent's sockets can wait only on the thread that made them, and our threads share a pool."""
    if gevents.hub is not (hub := sys.modules["gevent"].get_hub()) and (descriptor := gevents.fileno()) >= 0:
        gevents._read_event.close()
        gevents._write_event.close()
        gevents._read_event, gevents._write_event = hub.loop.io(descriptor, 1), hub.loop.io(descriptor, 2)
        gevents.hub = hub
