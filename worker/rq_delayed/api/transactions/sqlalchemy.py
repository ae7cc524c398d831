"""SQLAlchemy's sessions, by way of their events."""

import asyncio
import logging
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from sqlalchemy import event
from sqlalchemy.orm import Session, SessionTransaction, scoped_session
from sqlalchemy.util import await_only

from rq_delayed.api.transactions.steps import Step, list_of, take_step

log = logging.getLogger(__name__)

_CANT_AWAIT = "a plain Session can't await its jobs: give an AsyncSession, or use DelayedQueue"


@dataclass(frozen=True)
class _Entry:
    step: Step
    inside: list[SessionTransaction]  # the savepoints and the transaction that it was made in


class _Held:
    """The steps of one session."""

    def __init__(self, session: Session) -> None:
        self._entries: deque[_Entry] = deque()
        self._committed: SessionTransaction | None = None
        self._was_rolled_back = False
        event.listen(session, "after_commit", self._note_commit)
        event.listen(session, "after_rollback", self._note_rollback)
        # Not `after_commit`, where an error would leave the session unusable, and its connection taken.
        event.listen(session, "after_transaction_end", self._end)

    def add(self, session: Session, step: Step) -> None:
        self._entries.append(_Entry(step, list(_outwards(session))))
        self._was_rolled_back = False

    def _note_commit(self, session: Session) -> None:
        self._committed = next(_outwards(session))

    def _note_rollback(self, _: Session) -> None:
        self._was_rolled_back = True

    def _end(self, _: Session, ended: SessionTransaction) -> None:
        if ended is self._committed and ended.parent is None:
            entries, self._entries = self._entries, deque()
            _take_all(entries)
        elif ended is not self._committed and (ended.nested or ended.parent is None):
            dropped = []
            while self._entries and ended in self._entries[-1].inside:
                dropped.append(self._entries.pop().step)
            if dropped and not self._was_rolled_back:
                log.warning("Dropped %s: the session was closed without a commit", list_of(dropped[::-1]))


def _take_all(entries: deque[_Entry]) -> None:
    def take_next() -> None:
        take_step(entries.popleft().step, lambda: (each.step for each in entries))

    async def take_on_loop() -> None:
        while entries:
            await call(take_next) if (call := entries[0].step.call) else take_next()

    if any(each.step.call for each in entries):
        # An `AsyncSession` sends its events from a greenlet, which can await. The rows are committed,
        # so their jobs are stored even if the task is cancelled now, as when its client hangs up.
        await_only(asyncio.shield(take_on_loop()))
    while entries:
        take_next()


def _outwards(session: Session) -> Iterator[SessionTransaction]:
    """Without those that a flush makes for itself, which end with no event of a commit."""
    transaction = session.get_nested_transaction() or session.get_transaction()
    while transaction is not None:
        if transaction.nested or transaction.parent is None:
            yield transaction
        transaction = transaction.parent


@dataclass(frozen=True)
class _Open:
    session: Session
    is_async: bool

    def open_transaction(self) -> "_Open | None":
        return self if self.session.in_transaction() else None

    def hold(self, step: Step) -> None:
        if step.call and not self.is_async:
            raise TypeError(_CANT_AWAIT)
        own = vars(self.session)  # apps copy and clear its `info`
        if "_rq_delayed_steps" not in own:
            own["_rq_delayed_steps"] = _Held(self.session)
        own["_rq_delayed_steps"].add(self.session, step)


class SessionDatabase:
    def __init__(self, session: Any) -> None:
        self._given = session

    @staticmethod
    def takes(session: object) -> bool:
        """A `Connection` has no event after its commit."""
        return isinstance(session, Session | scoped_session) or _is_async(session)

    def open_transaction(self) -> _Open | None:
        session = (
            self._given() if callable(self._given) else self._given
        )  # a scoped one may be another by now
        return _Open(getattr(session, "sync_session", session), _is_async(session)).open_transaction()

    def check_awaits(self) -> None:
        if not _is_async(self._given):
            raise TypeError(_CANT_AWAIT)

    async def seen_from_loop(self) -> _Open | None:
        return self.open_transaction()


def _is_async(session: object) -> bool:
    """By name, since SQLAlchemy's asyncio needs packages that an app may lack."""
    return any(cls.__name__ in ("AsyncSession", "async_scoped_session") for cls in type(session).__mro__)
