"""A visit lasts from signing in to signing out. Redis lists those that have ended, to outlast a restart."""

import logging
import threading
import time
from datetime import timedelta

from redis import RedisError

from rq_delayed.store.errors import describe
from rq_delayed.store.people import records
from rq_delayed.store.session import Session

log = logging.getLogger("rq_delayed.console")

SIGNED_IN_FOR = timedelta(hours=12)
MOST_REMEMBERED = 10_000
RETRY_SECONDS = 1


class Visits:
    def __init__(self, session: Session) -> None:
        self._session, self._lock = session, threading.Lock()
        self._has_ended: dict[str, bool] = {}  # as far as this process has seen

    def begin(self, visit: str) -> None:
        self._remember(visit, has_ended=False)

    def has_ended(self, visit: str) -> bool:
        """Without Redis it goes by what it has seen, and raises for a visit that it has not."""
        if self._has_ended.get(visit):
            return True
        try:
            has_ended = records.is_signed_out(self._session, visit)
        except RedisError:
            if visit not in self._has_ended:
                raise
            return self._has_ended[visit]
        return self._remember(visit, has_ended=has_ended)

    def end(self, visit: str) -> None:
        was_over = self._has_ended.get(visit)
        self._remember(visit, has_ended=True)
        if not was_over and (error := self._store_end(visit)):
            log.warning("A sign-out won't outlast a restart until Redis takes it: %s", describe(error))
            threading.Thread(target=self._keep_trying, args=(visit,), name="sign-out", daemon=True).start()

    def _remember(self, visit: str, *, has_ended: bool) -> bool:
        with self._lock:
            has_ended = self._has_ended[visit] = self._has_ended.pop(visit, False) or has_ended
            if len(self._has_ended) > MOST_REMEMBERED:
                del self._has_ended[next(iter(self._has_ended))]
        return has_ended

    def _store_end(self, visit: str) -> RedisError | None:
        try:
            records.add_sign_out(self._session, visit, SIGNED_IN_FOR)  # by then every copy has expired
        except RedisError as error:
            return error
        return None

    def _keep_trying(self, visit: str) -> None:
        deadline = time.monotonic() + SIGNED_IN_FOR.total_seconds()
        while time.monotonic() < deadline and self._store_end(visit):
            time.sleep(RETRY_SECONDS)
