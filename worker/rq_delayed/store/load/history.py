"""What happened on a queue in each minute of the last day. note_history.lua describes the records."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from redis import Redis

from rq_delayed.model import keys
from rq_delayed.model.text import raw
from rq_delayed.store.session import Session

QUEUES_PER_CALL = 200
_HOUR = struct.Struct(">180I")


@dataclass(frozen=True)
class History:
    """Each has a number for each minute, up to the current one."""

    finished: Sequence[int]
    failed: Sequence[int]  # attempts, so also those that were retried
    waiting: Sequence[int]


def note_history(session: Session, queues: Sequence[str]) -> None:
    for first in range(0, len(queues), QUEUES_PER_CALL):
        session.run("load.note_history", queues=queues[first : first + QUEUES_PER_CALL])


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
