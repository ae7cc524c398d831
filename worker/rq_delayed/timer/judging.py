"""The verdict that a timer serves with its load and its metrics."""

import logging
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

log = logging.getLogger(__name__)

FRESH_SECONDS = 1
MOST_OF_THE_TIME = 0.02  # that goes into judging, however many queues there are
# After an outage, other timers and workers take this long to be back. An Event can't be taken back.
SETTLING_SECONDS = 10
_ABSENCES = ("NoTimer", "NoWorker", "UnservedQueue", "WorkerLost")
MOST_UNSERVED = 50


@dataclass(frozen=True)
class Judgment:
    concerns: list[Concern] | None  # None while it can't tell
    unserved: list[UnservedQueue]


class Judge:
    """Judges when it is asked, so a timer that nobody watches pays nothing."""

    def __init__(self, session: Session) -> None:
        self._session, self._lock = session, threading.Lock()
        self._last, self._of, self._stale_at = Judgment(None, []), object(), 0.0
        self._has_failed = False

    def ask(self, now: float, capacity: Capacity, warnings: Sequence[RedisWarning]) -> Judgment:
        with self._lock:
            of = capacity.refusal, capacity.warnings, warnings
            if (began := time.monotonic()) >= self._stale_at or of != self._of:
                try:
                    self._last, self._has_failed = self._judge(now, capacity, warnings), False
                except Exception:  # scaling goes by the rest of the load, which must still be served
                    if not self._has_failed:
                        log.exception("The timer can't judge this Redis's health")
                    self._last, self._has_failed = Judgment(None, []), True
                self._of = of
                self._stale_at = began + max(FRESH_SECONDS, (time.monotonic() - began) / MOST_OF_THE_TIME)
            return self._last

    def _judge(self, now: float, capacity: Capacity, warnings: Sequence[RedisWarning]) -> Judgment:
        verdict = judge(self._session, now, capacity, warnings)
        steady_since: Any = self._session.redis.hget(f"{keys.OURS}state", "steady_since")
        if now - float(steady_since or now) < SETTLING_SECONDS:
            certain = [each for each in verdict.concerns if each.code not in _ABSENCES]
            if verdict.concerns and not certain:
                return Judgment(None, [])
            verdict = replace(verdict, concerns=certain)
        names = {each.subject for each in verdict.concerns if each.code == "UnservedQueue"}
        unserved = [each for each in verdict.symptoms if each.queue in names][:MOST_UNSERVED]
        return Judgment(
            [replace(each, subject=as_name(raw(each.subject))) for each in verdict.listed(MAX_NOTES)],
            [
                UnservedQueue(name=as_name(raw(each.queue)), waiting=each.waiting, scheduled=each.scheduled)
                for each in unserved
            ],
        )
