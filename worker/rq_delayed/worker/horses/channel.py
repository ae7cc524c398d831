"""How a job process talks to a work horse."""

import os
import pickle
from _socket import socketpair  # the real one, which gevent leaves alone
from typing import Any

_SIZE_BYTES, _READ_BYTES = 8, 65536


class Channel:
    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        self._unread = bytearray()

    @classmethod
    def pair(cls) -> tuple["Channel", "Channel"]:
        near, far = socketpair()
        for end in (near, far):
            end.setblocking(True)  # whatever default timeout the app has set
        return cls(near.detach()), cls(far.detach())

    def close(self) -> None:
        os.close(self.descriptor)

    def send(self, message: object) -> None:
        pickled = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
        unsent = len(pickled).to_bytes(_SIZE_BYTES) + pickled
        while unsent:
            unsent = unsent[os.write(self.descriptor, unsent) :]

    def read_some(self) -> None:
        """Raises `EOFError` once the other end is closed."""
        try:
            part = os.read(self.descriptor, _READ_BYTES)
        except ConnectionError:
            part = b""
        if not part:
            raise EOFError
        self._unread += part

    def take(self) -> Any:
        """The next message, or None until all of it has been read."""
        unread = self._unread
        end = _SIZE_BYTES + int.from_bytes(unread[:_SIZE_BYTES])
        if len(unread) < end:
            return None
        self._unread = unread[end:]
        return pickle.loads(unread[_SIZE_BYTES:end])

    def receive(self) -> Any:
        while (message := self.take()) is None:
            self.read_some()
        return message
