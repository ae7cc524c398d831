"""A lease's calls of round_trip.lua, each of which commits outcomes and claims jobs."""

import math
import time
from collections import deque
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Literal, TypeVar

from redis import ConnectionError, Redis, ResponseError
from redis.exceptions import NoScriptError, OutOfMemoryError

from rq_delayed.model import keys
from rq_delayed.model.claims import Claim
from rq_delayed.model.text import text
from rq_delayed.store.jobs.commits import Answer, Request
from rq_delayed.store.scripts import name_source, send_script
from rq_delayed.store.session import Session

T = TypeVar("T")

SCRIPT = "leases.round_trip"


class Next(StrEnum):
    """What a round trip tells the process to do about further jobs."""

    GONE = "gone"  # nothing: the lease is
    SUSPENDED = "suspended"
    CAPPED = "capped"  # look again soon: its version is on trial, and may start no more
    MORE = "more"  # ask again when there is room
    WATCH = "watch"  # block on the queues, which are empty
    WAIT = "wait"  # block on the wake-up list, because another process watches the queues


@dataclass(slots=True, kw_only=True)
class Reply:
    number: int  # of its request
    now: float  # by Redis's clock
    next: Next
    answers: list[Answer]  # one for each request, or for the first few if the rest must be sent again
    rejections: list[bytes]  # the key at fault, for each answer that is REJECTED
    claims: list[Any]  # each is a `Claim`, once `receive` returns
    suspects_wait: bool
    has_work_left: bool  # such as dependents to release, which the next round trip goes on with
    has_strays: bool  # the lease still holds some that are not `known`
    stalled: list[str]  # queues that hold jobs which can't be claimed now
    missing: list[str]  # ids that led to no job
    unkept: list[str]  # jobs whose result a full Redis had no room for
    limited: list[str]  # queues with rules or keys, whose jobs can become free to start with no push
    closed: list[str]  # those of them in which no new job could start either
    look_in: float = math.inf  # seconds until time alone lets a job start
    due_in: float = math.inf  # seconds until a scheduled job is due, for which the watcher waits itself


# Where the due time that the last reply gave lies, if it gave one.
Due = Literal["now", "later", False]


@dataclass(slots=True, kw_only=True)
class Order:
    """After an error, send the same `requests` again, and all that is still held as `known`."""

    requests: Sequence[Request] = ()
    want: int = 0
    queues: Sequence[str] = ()
    rotates: bool = False  # a job from each queue in turn, where otherwise the first is emptied
    was_waiting: bool = False
    due: Due = False
    only_terminated: bool = False
    defers_records: bool = False  # see executions.lua
    known: Collection[str] | None = None


def round_trip_number() -> int:
    """The clock, which orders the requests of all the processes that hold one lease after another."""
    return time.monotonic_ns() // 1000


class RoundTrips:
    """A request may be sent before the last is answered. An error loses the replies to all that were sent.

    It is for one thread at a time, and keeps a connection: taking one from the pool for each request would be
    a tenth of a short job.
    """

    def __init__(self, session: Session, lease_id: str, default_result_ttl: int) -> None:
        self._session, self._lease_id, self._default_result_ttl = session, lease_id, default_result_ttl
        self.was_refused = False  # the last request, at its first try
        self.has_deferred = False  # any execution's records, ever
        self._number = 0
        self._sent: deque[dict[str, Any]] = deque()
        self._client: Redis | None = None

    def send(self, order: Order) -> None:
        self._number = max(self._number + 1, round_trip_number())  # a user's test may have frozen the clock
        args = {
            "lease": self._lease_id,
            "number": self._number,
            "requests": order.requests,
            "want": order.want,
            "queues": list(order.queues) if order.want else (),
            "rotates": order.rotates,
            "was_waiting": order.was_waiting,
            "due": order.due,
            "only_terminated": order.only_terminated,
            "defers_records": order.defers_records,
            "known": order.known is not None and list(order.known),
            "default_result_ttl": self._default_result_ttl,
        }
        self._sent.append(args)
        self.has_deferred |= order.defers_records
        self._on_connection(lambda redis: send_script(redis.connection, SCRIPT, args))

    def receive(self) -> Reply | None:
        """For the oldest request. None if Redis has refused it, and a later one is on its way."""
        args = self._sent[0]
        reply = self._on_connection(self._read_reply)
        self._sent.popleft()
        if reply:
            reply.answers = reply.answers or [Answer.DISOWNED] * len(args["requests"])
            reply.claims = [Claim(reply.now, *claim) for claim in reply.claims]
        return reply

    def held(self) -> set[str]:
        """The executions that Redis lists under the lease. Only while no request is on its way."""
        return set(map(text, self._on_connection(lambda redis: redis.hkeys(keys.held(self._lease_id)))))

    def release_connection(self) -> None:
        client, self._client = self._client, None
        if client:
            if self._sent and client.connection:
                client.connection.disconnect()  # or its next user would get those replies
            client.close()
        self._sent.clear()

    def _read_reply(self, redis: Any) -> Reply | None:
        try:
            reply = self._session.read(Reply, redis.connection.read_response())
        except (NoScriptError, OutOfMemoryError):  # both come before the script starts
            self.was_refused = True
            if len(self._sent) > 1:
                return None
            return self._session.read(Reply, self._session.run_even_if_full(SCRIPT, self._sent[0], redis))
        except ResponseError as error:
            name_source(error, SCRIPT)
            raise
        self.was_refused = False
        if reply.number != self._sent[0]["number"]:  # redis-py opens a closed connection again when it sends
            raise ConnectionError("the connection was closed before a reply")
        return reply

    def _on_connection(self, call: Callable[[Any], T]) -> T:
        try:
            self._client = self._client or self._session.redis.client()
            return call(self._client)
        except BaseException:
            self.release_connection()  # the pool drops its idle connections after an error
            raise
