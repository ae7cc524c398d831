"""The verdict that a timer serves with its load and its metrics."""

import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from rq_delayed.health.verdict import judge
from rq_delayed.model import keys
from rq_delayed.model.text import raw
from rq_delayed.store.load.capacity import Capacity
from rq_delayed.store.session import Session
from rq_delayed_protocol.concerns import Concern
from rq_delayed_protocol.limits import MAX_NOTES, as_name
from rq_delayed_protocol.load import RedisWarning, UnservedQueue

FRESH_SECONDS = 1
MOST_OF_THE_TIME = 0.02  # that goes into judging, however many queues there are
# After an outage, other timers and workers take this long to be back. An Event can't be taken back.
SETTLING_SECONDS = 10
_ABSENCES = ("NoTimer", "NoWorker", "UnservedQueue", "WorkerLost")
MOST_UNSERVED = 50


@dataclass(frozen=True)
class Judgment:
    concerns: list[Concern]
    unserved: list[UnservedQueue]


class Judge:
    """Judges when it is asked, so a timer that nobody watches pays nothing."""

    def __init__(self, session: Session) -> None:
        self._session, self._lock = session, threading.Lock()
        self._last, self._of, self._stale_at = Judgment([], []), object(), 0.0

    def ask(self, now: float, capacity: Capacity, warnings: Sequence[RedisWarning]) -> Judgment:
        with self._lock:
            of = capacity.refusal, capacity.warnings, warnings
            if (began := time.monotonic()) >= self._stale_at or of != self._of:
                self._last, self._of = self._judge(now, capacity, warnings), of
                self._stale_at = began + max(FRESH_SECONDS, (time.monotonic() - began) / MOST_OF_THE_TIME)
            return self._last

    def _judge(self, now: float, capacity: Capacity, warnings: Sequence[RedisWarning]) -> Judgment:
        verdict = judge(self._session, now, capacity, warnings)
        steady_since: Any = self._session.redis.hget(f"{keys.OURS}state", "steady_since")
        if now - float(steady_since or now) < SETTLING_SECONDS:
            verdict = replace(verdict, concerns=[c for c in verdict.concerns if c.code not in _ABSENCES])
        names = {each.subject for each in verdict.concerns if each.code == "UnservedQueue"}
        unserved = [each for each in verdict.symptoms if each.queue in names][:MOST_UNSERVED]
        return Judgment(
            [replace(each, subject=as_name(raw(each.subject))) for each in verdict.listed(MAX_NOTES)],
            [
                UnservedQueue(name=as_name(raw(each.queue)), waiting=each.waiting, scheduled=each.scheduled)
                for each in unserved
            ],
        )
