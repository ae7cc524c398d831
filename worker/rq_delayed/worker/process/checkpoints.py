"""A job process's side of `checkpoint`: keeps the value with the claim, and ends the job's run in a drain."""

import logging
import os
import sys
from collections.abc import Callable

from rq_delayed.errors import Interrupted
from rq_delayed.model import keys
from rq_delayed.model.attempts import Attempt, State, current_attempt
from rq_delayed.model.claims import Termination, TerminationKind
from rq_delayed.rq_adapter import current_job
from rq_delayed.worker.process.checkpoint_saver import Saver, SaveState
from rq_delayed.worker.process.watchdog import Watchdog

log = logging.getLogger(__name__)

AT_CHECKPOINT = Termination(
    TerminationKind.INTERRUPTED, "its worker is shutting down, so the job will resume from this checkpoint"
)


class Checkpointer:
    """A `checkpoints.Backend`. It runs in the job's own code, where a timeout may be raised at any point."""

    def __init__(self, saver: Saver, watchdog: Watchdog, is_draining: Callable[[], bool]) -> None:
        self._saver, self._watchdog, self.is_draining = saver, watchdog, is_draining
        self.pid = os.getpid()
        self._has_warned = False

    def last(self) -> bytes | None:
        attempt = _own_attempt()
        return attempt.claim.fields.get(keys.CHECKPOINT_FIELD) if attempt else None

    def save(self, value: bytes) -> None:
        attempt = _own_attempt()
        if not attempt or os.getpid() != self.pid:
            self._warn_once()
            return
        saves = attempt.checkpoints = attempt.checkpoints or SaveState()
        is_draining = self.is_draining()
        if attempt.needs_outcome and not saves.is_superseded:
            attempt.claim.fields.setdefault(keys.STAMP_FIELD, b"due")  # so that the commit sees to it
            attempt.claim.fields[keys.CHECKPOINT_FIELD] = value
            self._saver.save_soon(attempt, at_once=is_draining)
        # A superseded attempt has no job to come back to, and so had better use the grace period.
        if is_draining and not saves.is_superseded and self._must_leave(attempt):
            raise Interrupted(AT_CHECKPOINT.detail)

    def _must_leave(self, attempt: Attempt) -> bool:
        if self._watchdog.stop_from_within(attempt, AT_CHECKPOINT):
            return True
        # It has swallowed the first one, or this is another of its tasks. But a `finally` may finish.
        return attempt.state in (State.STOPPING, State.HANDED_BACK) and sys.exception() is None

    def _warn_once(self) -> None:
        if not self._has_warned:
            self._has_warned = True
            log.warning(
                "checkpoint() saves nothing outside a job's own code: it was called from a thread or a "
                "process that a job started, from a job of a synchronous queue, or between jobs"
            )


def _own_attempt() -> Attempt | None:
    attempt = current_attempt.get()
    return attempt if attempt and not current_job.is_nested(attempt) else None
