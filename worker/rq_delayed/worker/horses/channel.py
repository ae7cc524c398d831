"""How a job process talks to a work horse."""

import os
import pickle
from contextlib import suppress
from typing import Any

_SIZE_BYTES, _READ_BYTES = 8, 65536


class Channel:
    """One end of two pipes."""

    def __init__(self, reader: int, writer: int) -> None:
        self.reader, self.writer = reader, writer
        self._unread = bytearray()
        self._as_made = reader, os.fstat(reader).st_ino, writer, os.fstat(writer).st_ino

    @classmethod
    def pair(cls) -> tuple["Channel", "Channel"]:
        (near_reader, far_writer), (far_reader, near_writer) = os.pipe(), os.pipe()
        return cls(near_reader, near_writer), cls(far_reader, far_writer)

    def close(self) -> None:
        os.close(self.reader)
        os.close(self.writer)

    def reopen_if_closed(self) -> None:
        """A work horse's job may have closed all descriptors, and opened files under their numbers."""
        reader, reader_inode, writer, writer_inode = self._as_made
        with suppress(OSError):
            if os.fstat(self.writer).st_ino == writer_inode and os.fstat(self.reader).st_ino == reader_inode:
                return
        forkers = f"/proc/{os.getppid()}/fd"
        self.reader, self.writer = (
            os.open(f"{forkers}/{reader}", os.O_RDONLY),
            os.open(f"{forkers}/{writer}", os.O_WRONLY),
        )

    def send(self, message: object) -> None:
        pickled = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
        unsent = len(pickled).to_bytes(_SIZE_BYTES) + pickled
        while unsent:
            unsent = unsent[os.write(self.writer, unsent) :]

    def read_some(self) -> None:
        """Raises `EOFError` once the other end is closed."""
        if not (part := os.read(self.reader, _READ_BYTES)):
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
