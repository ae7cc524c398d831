"""Writes running jobs' checkpoints to Redis in batches, on a thread that only the first checkpoint starts.

A timeout may be raised anywhere in a job's call, so the job's side holds no lock that another needs.
"""

import asyncio
import math
import time
from _queue import Empty, SimpleQueue  # these and the next are the real ones, which gevent leaves alone
from _thread import LockType, allocate_lock
from contextlib import suppress
from dataclasses import dataclass

from redis import RedisError

from rq_delayed.model.attempts import Attempt
from rq_delayed.store.checkpoints.saving import save_checkpoints
from rq_delayed.store.jobs.commits import Answer
from rq_delayed.store.leases.lease import Lease
from rq_delayed.store.session import RETRY_SECONDS
from rq_delayed.system.threads import try_vital_thread
from rq_delayed.worker.process.batcher import LARGEST_BATCH

SAVE_SECONDS = 0.25
# A checkpoint that stands for more work than this is saved before the job goes on, since the next step may
# kill the process or hold the GIL. A tight loop never gets that far ahead, and so never waits.
AHEAD_SECONDS = 0.5
SAVE_WAIT_SECONDS = 2  # for that save. After a longer one, no job waits until Redis has answered


@dataclass(slots=True)
class SaveState:
    """Of an attempt that has called `checkpoint`."""

    sent_at: float = -math.inf
    is_superseded: bool = False


class Saver:
    def __init__(self, lease: Lease) -> None:
        self._lease = lease
        self._unsaved: dict[Attempt, None] = {}
        self._calls: SimpleQueue[LockType] = SimpleQueue()  # each is released after the next save
        self._has_thread = self._is_behind = False
        self._only_thread = allocate_lock()

    def save_soon(self, attempt: Attempt, *, at_once: bool) -> None:
        self._unsaved[attempt] = None
        if (now := time.monotonic()) - attempt.checkpoints.sent_at > AHEAD_SECONDS or at_once:
            attempt.checkpoints.sent_at = now
            self._hurry()

    def run_once(self) -> None:
        attempts = [self._unsaved.popitem()[0] for _ in range(len(self._unsaved))]
        attempts = [attempt for attempt in attempts if attempt.needs_outcome]  # an outcome brings its own
        try:
            while batch := attempts[:LARGEST_BATCH]:
                self._save(batch)
                del attempts[:LARGEST_BATCH]
        finally:
            self._unsaved.update(dict.fromkeys(attempts))

    def _save(self, attempts: list[Attempt]) -> None:
        now = time.monotonic()
        answers = save_checkpoints(self._lease, [attempt.claim for attempt in attempts])
        for attempt, answer in zip(attempts, answers, strict=True):
            attempt.checkpoints.sent_at, attempt.checkpoints.is_superseded = now, answer is Answer.SUPERSEDED

    def _hurry(self) -> None:
        self._has_thread = self._has_thread or try_vital_thread("checkpoints", self._run, real=True)
        if self._has_thread and not self._is_behind:  # an outage must not hold jobs up
            saved = allocate_lock()
            saved.acquire()
            self._calls.put(saved)
            if not (_is_on_event_loop() or saved.acquire(timeout=SAVE_WAIT_SECONDS)):
                self._is_behind = True

    def _run(self) -> None:
        if not self._only_thread.acquire(blocking=False):  # two jobs have each started one
            return
        while True:
            calls = []
            with suppress(Empty):
                calls.append(self._calls.get(timeout=SAVE_SECONDS))
            calls += [self._calls.get() for _ in range(self._calls.qsize())]
            has_failed = False
            try:
                self.run_once()
            except RedisError as error:
                self._lease.session.note(error)
                has_failed = True
            self._is_behind = has_failed
            for saved in calls:
                saved.release()
            if has_failed:
                time.sleep(RETRY_SECONDS)


def _is_on_event_loop() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True
