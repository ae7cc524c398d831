"""What the timer keeps for people to look at: the index of failures, and each minute's counts."""

from collections import deque
from collections.abc import Sequence
from contextlib import suppress

from redis.exceptions import OutOfMemoryError

from rq_delayed.store.failures import index as failure_index
from rq_delayed.store.load.history import HistoryRound
from rq_delayed.store.session import Session

HISTORY_SECONDS = 5
ROUND_STEP_SECONDS = 1
SURVEY_SECONDS = 2
# A step takes about this long, so it gives way to a job that is due sooner, though not for ever.
STEP_SECONDS, MOST_PUT_OFF_SECONDS = 0.03, 1
SEARCH_SECONDS = 0.2  # between steps that find nothing to mend
IDS_PER_STEP = 200
# Equal sizes can hide one job that is missing and one that is stale, so the index is checked at rest too.
IDS_AT_REST = 25


class Bookkeeper:
    def __init__(self, session: Session, *, is_scaled: bool = False) -> None:
        self._session, self._is_scaled = session, is_scaled
        self._round = HistoryRound(session)
        self._counted: Sequence[str] = ()
        self._behind: deque[str] = deque()  # the queues whose index needs mending
        self._surveys = 0
        self._next_history = self._next_survey = self._next_step = self._next_round = 0.0

    def run_once(self, queues: Sequence[str], now: float, *, free_for: float) -> bool:
        """Returns whether there is more to do at once."""
        put_off = MOST_PUT_OFF_SECONDS if free_for < STEP_SECONDS else 0
        with suppress(OutOfMemoryError):  # jobs need what little room there is
            if now >= self._next_survey + put_off:
                self._next_survey = now + SURVEY_SECONDS
                self._survey([*queues, *self._round.others])
            if now >= self._next_history + put_off or queues != self._counted:
                self._next_history, self._counted = now + HISTORY_SECONDS, queues
                self._round.note(queues, are_scaled=self._is_scaled)
            if now >= self._next_round + put_off:
                self._next_round = now + ROUND_STEP_SECONDS
                self._round.step(but=queues)
            if self._behind and now >= self._next_step + put_off:
                self._next_step = now + SEARCH_SECONDS
                self._behind.rotate()
                if failure_index.mend(self._session, self._behind[0], IDS_PER_STEP):
                    self._behind.rotate(-1)  # it stays at this queue while that pays
                    self._next_step = now
                    return True
        return False

    def _survey(self, queues: Sequence[str]) -> None:
        found = failure_index.survey(self._session, queues)
        self._surveys += 1
        behind = [queue for queue, is_behind in found.items() if is_behind]
        if set(behind) != set(self._behind):
            self._behind = deque(behind)
        if found and not behind:
            queue = list(found)[self._surveys % len(found)]
            if failure_index.mend(self._session, queue, IDS_AT_REST):
                self._behind.append(queue)
