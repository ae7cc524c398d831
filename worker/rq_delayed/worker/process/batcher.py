"""Sends what the attempts ask of Redis in batches, and keeps track of what is held."""

import threading
from collections import deque
from dataclasses import dataclass
from typing import Any

from redis import RedisError

from rq_delayed.model.attempts import Attempt
from rq_delayed.store.jobs.commits import Answer, Request
from rq_delayed.store.leases.lease import Lease
from rq_delayed.store.leases.round_trips import Order, Reply

# Redis serves nobody else while a script runs, so a round trip commits and claims at most this many jobs.
LARGEST_BATCH = 100
# Below this, a round trip costs more than is gained by splitting it.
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


@dataclass(slots=True)
class _Sent:
    questions: list[Question]
    slots_taken: int  # less those that it frees
    want: int


def _slots_freed_by(questions: list[Question]) -> int:
    return len([question for question in questions if not question.answered])


class Batcher:
    """For the claim loop's thread, but for `audit`. After an error, what was sent waits again."""

    def __init__(self, lease: Lease) -> None:
        self._lease, self._round_trips = lease, lease.round_trips
        # Half of the slots, so that Redis works on one half while the other runs.
        self.size = min(LARGEST_BATCH, max(SMALLEST_HALF, lease.terms.slots // 2))
        self.waiting: list[Question] = []
        self.in_doubt = False  # Redis may think that we hold jobs that we don't
        self._sent: deque[_Sent] = deque()
        self._known: set[str] = set()
        self._in_flight = threading.Lock()  # held while any round trip is on its way
        self._is_audit_due = False

    @property
    def is_in_flight(self) -> bool:
        return bool(self._sent)

    @property
    def may_send_ahead(self) -> bool:
        """Once a round trip for one half of the slots is on its way.

        Not if what we hold is to be compared with Redis's list, which takes every claim's reply. Nor to a
        full Redis, which takes a round trip only at its second try: one sent ahead would overtake it.
        """
        must_go_alone = self.in_doubt or self._is_audit_due or self._round_trips.was_refused
        is_half_sent = [sent.want for sent in self._sent] == [self.size]
        return is_half_sent and self._lease.terms.slots >= 2 * self.size and not must_go_alone

    @property
    def keeps_threads_waiting(self) -> bool:
        return any(question.answered for sent in self._sent for question in sent.questions)

    def jobs_asked_for(self) -> int:
        return sum([sent.want for sent in self._sent])

    def slots_gained(self) -> int:
        """What the next round trip and those in flight free, less what those ask for. It may be negative."""
        return _slots_freed_by(self.waiting[: self.size]) - sum([sent.slots_taken for sent in self._sent])

    def forget(self, execution: str) -> None:
        """A later round trip hands it back, if the lease still holds it."""
        self._known.discard(execution)
        self.in_doubt = True

    def send(self, *, want: int, **rest_of_order: Any) -> None:
        batch = self.waiting[: self.size]
        order = Order(requests=[question.request for question in batch], want=want, **rest_of_order)
        if is_first := not self._sent:
            self._in_flight.acquire()
        try:
            self._sent.append(_Sent(batch, want - _slots_freed_by(batch), want))
            del self.waiting[: self.size]
            if is_first and self.in_doubt:
                order.known, self.in_doubt = self._known, False
            self._round_trips.send(order)
        except BaseException as error:
            self._give_up(error)

    def receive(self) -> tuple[Reply, list[Question]] | None:
        """Returns the oldest reply and the questions that it answered, or None if they must be sent again."""
        if not self._sent:
            return None
        try:
            if not (reply := self._round_trips.receive()):
                self._send_again(self._sent.popleft().questions)
                return None
            self._known.update([claim.execution for claim in reply.claims])
            batch = self._sent.popleft().questions
        except BaseException as error:
            self._give_up(error)
            return None
        if not self._sent:
            self._in_flight.release()

        self.in_doubt |= reply.has_strays
        self.waiting[:0], batch = batch[len(reply.answers) :], batch[: len(reply.answers)]
        bad_keys = iter(reply.rejections)
        for question, answer in zip(batch, reply.answers, strict=True):
            if question.take(answer):
                self._known.discard(question.request["execution"])
            elif answer is Answer.REJECTED:
                question.bad_key = next(bad_keys)
        return reply, batch

    def _send_again(self, questions: list[Question]) -> None:
        """Redis may or may not have taken their round trip."""
        for question in questions:
            question.is_repeated = True
        self.waiting[:0], self.in_doubt = questions, True

    def _give_up(self, error: BaseException) -> None:
        self._send_again([question for sent in self._sent for question in sent.questions])
        self._sent.clear()
        self._in_flight.release()
        if not isinstance(error, RedisError):
            raise error
        self._lease.session.back_off(error)

    def audit(self) -> None:
        """Hands back what only Redis thinks that we hold, as it does after a restart from an older snapshot.

        No error need tell of that, and a long job may keep the claim loop from running. So it runs apart.
        """
        self._is_audit_due = True
        try:
            with self._in_flight:
                self._is_audit_due = False
                if self._round_trips.held() - self._known:
                    self._lease.round_trip(known=self._known.copy())
        except RedisError as error:
            self._lease.session.note(error)
