"""A job process's two work horses, as it sees them: the one whose turn it is, and the next."""

import math
import os
import signal
from dataclasses import dataclass
from select import POLLIN, poll  # now, before gevent can replace it
from typing import Any

from rq_delayed.errors import SetupError
from rq_delayed.worker import forking
from rq_delayed.worker.horses.channel import Channel
from rq_delayed.worker.horses.forker import EXIT, fork_horses
from rq_delayed.worker.process.local import Setting


@dataclass
class _Place:
    """A channel, and the work horse at its far end."""

    channel: Channel
    events: "poll"  # of that channel, and of any exit
    exit_code: int | None = None


class Team:
    def __init__(self, setting: Setting) -> None:
        """Forks the forker, so call it before any thread."""
        channels, far_ends = zip(Channel.pair(), Channel.pair(), strict=True)
        self._exits, exits = os.pipe()

        def become_forker() -> None:
            for channel in channels:
                channel.close()
            os.close(self._exits)
            fork_horses(setting, far_ends, exits)

        try:
            self._forker = forking.fork("forker", become_forker)
        except OSError as error:
            raise SetupError(f"can't fork a work horse: {error.strerror}") from None
        for channel in far_ends:
            channel.close()
        os.close(exits)
        self._places = [_Place(each, _poll_of(self._exits, each.reader)) for each in channels]
        self._current, self._next = self._places
        self._on_exit = _poll_of(self._exits)

    def has_lost_one(self) -> bool:
        """After any exit code but 0, that work horse has no successor."""
        if self._on_exit.poll(0):
            self._read_exit()
        return bool(self._current.exit_code or self._next.exit_code)

    def send(self, message: object) -> None:
        self._current.channel.send(message)

    def receive(self, seconds: float = math.inf) -> Any:
        """None if no message has come by then. Raises `EOFError` if the work horse has gone."""
        place = self._current
        while (message := place.channel.take()) is None:
            has_exited = place.exit_code is not None
            ready = dict(
                place.events.poll(0 if has_exited else None if seconds == math.inf else 1000 * seconds)
            )
            if place.channel.reader in ready:
                place.channel.read_some()
            elif has_exited:
                raise EOFError
            elif ready:
                self._read_exit()
            else:
                break
        return message

    def wait_for_exit(self) -> int:
        while self._current.exit_code is None:
            self._read_exit()
        return self._current.exit_code

    def pass_turn(self) -> None:
        if self.wait_for_exit() == 0:
            self._current.exit_code = None
        self._current, self._next = self._next, self._current

    def kill(self) -> None:
        """The work horses die with their forker."""
        os.kill(self._forker, signal.SIGKILL)

    def _read_exit(self) -> None:
        if record := os.read(self._exits, EXIT.size):
            index, code = EXIT.unpack(record)
            self._places[index].exit_code = code
            return
        for place in self._places:  # the forker has gone
            place.exit_code = place.exit_code or -signal.SIGKILL


def _poll_of(*descriptors: int) -> "poll":
    events = poll()
    for descriptor in descriptors:
        events.register(descriptor, POLLIN)
    return events
