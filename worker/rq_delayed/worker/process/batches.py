"""Sends what the attempts ask of Redis in batches, one turn at a time, and keeps track of what is held."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from redis import RedisError

from rq_delayed.attempts import Attempt
from rq_delayed.store.commits import Answer, Request
from rq_delayed.store.leases import Due, Lease, Turn

# Redis serves nobody else while a script runs, so a turn commits and claims at most this many jobs.
LARGEST_BATCH = 100
# Below this, a turn costs more than is gained by splitting it.
SMALLEST_HALF = 16
AUDIT_SECONDS = 2


@dataclass(slots=True, eq=False)
class Question:
    """A commit, or a check of ownership, from when it is asked until it is answered."""

    attempt: Attempt
    request: Request
    # Its asker waits for this to be released. Without one, the attempt ends with the answer.
    answered: "threading.Lock | None" = None
    is_repeated: bool = False
    answer: Answer | None = None
    bad_key: bytes = b""  # why it is rejected

    def take(self, answer: Answer) -> bool:
        """Returns whether the lease has let go of the execution, as it doesn't for a mere check."""
        is_commit = "kind" in self.request
        if answer is Answer.UNKNOWN:
            was_recorded = is_commit and self.is_repeated  # and the reply was lost
            answer = Answer.RECORDED if was_recorded else Answer.DISOWNED
        self.answer = answer
        return answer in (Answer.RECORDED, Answer.DISOWNED) or (is_commit and answer is Answer.SUPERSEDED)


class Batcher:
    def __init__(self, lease: Lease) -> None:
        self._lease = lease
        # Half of the slots, so that Redis works on one half while the other runs.
        self.size = min(LARGEST_BATCH, max(SMALLEST_HALF, (lease.terms.slots + 1) // 2))
        self.waiting: list[Question] = []
        self.in_doubt = False  # Redis may think that we hold jobs that we don't
        self._known: set[str] = set()
        self._turning = threading.Lock()

    def slots_freed_next(self) -> int:
        return sum(not question.answered for question in self.waiting[: self.size])

    def forget(self, execution: str) -> None:
        """The next turn hands it back, if the lease still holds it."""
        self._known.discard(execution)
        self.in_doubt = True

    def take_turn(
        self,
        *,
        want: int,
        queues: Sequence[str],
        was_waiting: bool,
        due: Due = False,
        meanwhile: Callable[[], object] | None = None,
    ) -> tuple[Turn, list[Question]] | None:
        """Returns the turn and the questions that it answered, or None if it must be taken again."""
        batch = self.waiting[: self.size]
        try:
            with self._turning:
                known, self.in_doubt = self._known.copy() if self.in_doubt else None, False
                requests = [question.request for question in batch]
                turn = self._lease.take_turn(
                    requests=requests,
                    want=want,
                    queues=queues,
                    was_waiting=was_waiting,
                    due=due,
                    known=known,
                    meanwhile=meanwhile,
                )
                self._known.update([claim.execution for claim in turn.claims])
        except RedisError as error:
            self.in_doubt = True
            for question in batch:
                question.is_repeated = True
            self._lease.session.back_off(error)
            return None

        del self.waiting[: self.size]
        bad_keys = iter(turn.rejections)
        for question, answer in zip(batch, turn.answers, strict=True):
            if question.take(answer):
                self._known.discard(question.request["execution"])
            elif answer is Answer.REJECTED:
                question.bad_key = next(bad_keys)
        return turn, batch

    def release_connection(self) -> None:
        with self._turning:
            self._lease.release_connection()

    def audit(self) -> None:
        """Hands back what only Redis thinks that we hold, as it does after a restart from an older snapshot.

        No error need tell of that, and a long job may keep the claim loop from turning. So it runs apart.
        """
        try:
            with self._turning:
                if self._lease.held() - self._known:
                    self._lease.take_turn(known=self._known.copy())
        except RedisError as error:
            self._lease.session.note(error)
