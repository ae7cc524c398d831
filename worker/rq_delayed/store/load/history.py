"""What happened on a queue in each minute of the last day. note_history.lua describes the records."""

import math
import struct
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from redis import Redis

from rq_delayed.model import keys
from rq_delayed.model.text import raw, text
from rq_delayed.store.session import Session

QUEUES_PER_CALL = 200
COVERED_SECONDS = 80  # less than note_history.lua keeps a queue's totals
_HOUR = struct.Struct(">180I")


@dataclass(frozen=True)
class History:
    """Each has a number for each minute, up to the current one."""

    finished: Sequence[int]
    failed: Sequence[int]  # attempts, so also those that were retried
    waiting: Sequence[int]


class HistoryRound:
    """Keeps the history of a timer's own queues, and goes round all others, which may have no timer."""

    def __init__(self, session: Session) -> None:
        self._session, self._cursor = session, 0
        self.others: list[str] = []  # those of the latest step
        self._began = self._covered_since = -math.inf  # this round, and the last that was completed

    def note(self, queues: Sequence[str], *, are_scaled: bool = False) -> None:
        # Then a queue with no earlier totals has come since, and all its attempts are recent.
        is_covered = time.monotonic() - self._covered_since < COVERED_SECONDS
        for first in range(0, len(queues), QUEUES_PER_CALL):
            some = queues[first : first + QUEUES_PER_CALL]
            self._session.run("load.note_history", queues=some, unseen_are_new=is_covered, scaled=are_scaled)

    def step(self, *, but: Collection[str]) -> None:
        if not self._cursor:
            self._began = time.monotonic()
        scanned: Any = self._session.redis.sscan(keys.QUEUES, self._cursor, count=QUEUES_PER_CALL)
        self.others = sorted({text(key).removeprefix(keys.queue("")) for key in scanned[1]}.difference(but))
        self.note(self.others)
        self._cursor = scanned[0]
        if not self._cursor:
            self._covered_since = self._began


def read_history(redis: Redis, queues: Sequence[str], now: float, minutes: int) -> dict[str, History]:
    last = int(now // 60)
    first = last - minutes + 1
    reads: Any = redis.pipeline(transaction=False)
    for queue in queues:
        reads.mget([raw(keys.history(queue, hour)) for hour in range(first // 60, last // 60 + 1)])
    found = {}
    for queue, hours in zip(queues, reads.execute(), strict=True):
        numbers: list[int] = []
        for hour in hours:
            numbers += _HOUR.unpack_from((hour or b"").ljust(_HOUR.size, b"\0"))
        numbers = numbers[first % 60 * 3 :][: minutes * 3]
        found[queue] = History(numbers[0::3], numbers[1::3], numbers[2::3])
    return found
