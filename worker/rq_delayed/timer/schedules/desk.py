"""Lists the timer's schedules in Redis, and fires the runs that people order there."""

import logging
import math
from contextlib import suppress
from typing import Any

from redis.exceptions import OutOfMemoryError
from rq.serializers import Serializer

from rq_delayed.errors import SetupError
from rq_delayed.store.schedules import board as schedule_board
from rq_delayed.store.session import Session
from rq_delayed.timer.schedules.by_hand import RunSkippedError, ScheduleSuspendedError, run_now
from rq_delayed.timer.schedules.sources import ScheduleSet

log = logging.getLogger(__name__)

PUBLISH_SECONDS = 10
# Not the arguments, which may be secret.
LISTED = ("name", "cron", "every", "time_zone", "func", "queue", "suspend", "concurrency_policy", "warning")


class Desk:
    def __init__(
        self, session: Session, source: ScheduleSet, *, group: str, digest: str, serializer: Serializer
    ) -> None:
        self._session, self._source = session, source
        self._group, self._digest, self._serializer = group, digest, serializer
        self._listing = [{name: getattr(each, name) for name in LISTED} for each in source.schedules]
        self._listing += [{"name": name, "problem": why} for name, why in source.problems.items()]
        self._published = -math.inf

    def run_once(self, now: float) -> None:
        """Only for a timer whose schedules are in force."""
        redis = self._session.redis
        with suppress(OutOfMemoryError):
            if abs(now - self._published) >= PUBLISH_SECONDS:
                self._published = now
                schedule_board.publish(redis, self._group, self._digest, self._listing)
            for order in schedule_board.take_orders(redis, self._group, now):
                schedule_board.answer_order(redis, order, self._fire(order))

    def _fire(self, order: dict[str, Any]) -> dict[str, str]:
        try:
            job = run_now(
                self._session,
                self._source,
                order["name"],
                group=self._group,
                serializer=self._serializer,
                ignore_suspend=order["ignore_suspend"],
            )
        except RunSkippedError as error:
            return {"skipped": str(error)}
        except ScheduleSuspendedError as error:
            return {"suspended": str(error)}
        except SetupError as error:
            return {"refusal": str(error)}
        log.info("Schedule %s fired job %s, by hand", order["name"], job.id, extra={"job_id": job.id})
        return {"job": job.id, "queue": job.origin}
