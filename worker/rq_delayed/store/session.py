"""A Redis client whose transient errors are reported and outlasted. Permanent ones are raised."""

import logging
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from redis import Redis, RedisError
from redis.exceptions import OutOfMemoryError

from rq_delayed.logs.outages import Trouble
from rq_delayed.model.text import text
from rq_delayed.store.errors import describe, is_permanent, refusal_in
from rq_delayed.store.replies import Step, read_reply
from rq_delayed.store.scripts import run_script

log = logging.getLogger(__name__)

T = TypeVar("T")

RETRY_SECONDS = 0.25
REMIND_SECONDS = 60


@dataclass
class _Empty:
    pass


class Session:
    def __init__(self, redis: Redis, trouble: Trouble, *, app_redis: Redis | None = None) -> None:
        self.redis = redis
        self.app_redis = app_redis or redis  # what jobs get as `job.connection`
        self.trouble = trouble
        self._complaints: set[str] = set()
        self._forget_complaints_at = 0.0

    def run(self, script: str, **args: object) -> None:
        self.read(_Empty, run_script(self.redis, script, args))

    def ask(self, kind: type[T], script: str, /, **args: object) -> T:
        return self.read(kind, run_script(self.redis, script, args))

    def steps(self, script: str, **args: object) -> None:
        """Runs a script that takes a cursor until it is through."""
        cursor = 0
        while cursor := self.ask(Step, script, cursor=str(cursor), **args).cursor:
            pass

    def read(self, kind: type[T], reply: list[Any]) -> T:
        """Any script's reply may name keys of the wrong type."""
        if b"bad_keys" in reply[::2]:
            self.note_bad_keys(reply[reply[::2].index(b"bad_keys") * 2 + 1])
        return read_reply(kind, reply)

    def run_even_if_full(self, script: str, args: Mapping[str, object], redis: Redis | None = None) -> Any:
        """At its maxmemory Redis refuses a script before it starts. It is then sent again with `is_full`."""
        try:
            return run_script(redis or self.redis, script, args)
        except OutOfMemoryError as error:
            self.trouble.note(describe(error))
            return run_script(redis or self.redis, script, {**args, "is_full": True}, allow_oom=True)

    def note(self, error: RedisError) -> None:
        """For a step that is given up, whatever the error."""
        if is_permanent(error):
            self._complain(f"Redis refused a request: {error}")
            return
        if refusal := refusal_in(error):
            self.trouble.refusal.note(refusal)
            return
        self.trouble.note(describe(error))
        # Idle connections may be as dead as the one that failed, or lead to a former master.
        for client in (self.redis, self.app_redis):
            client.connection_pool.disconnect(inuse_connections=False)

    def back_off(self, error: RedisError) -> None:
        """For a step that is to be repeated. Raises the error if that would be of no use."""
        if is_permanent(error):
            raise error
        self.note(error)
        time.sleep(RETRY_SECONDS)

    def insist(self, call: Callable[[], T]) -> T:
        """Repeats `call`, which must be safe to repeat, until Redis answers."""
        while True:
            try:
                return call()
            except RedisError as error:
                self.back_off(error)

    def note_bad_keys(self, keys: Iterable[bytes | list[bytes]]) -> None:
        """A pair is a command of the app's own classes, and the error that it met."""
        for key in keys:
            if isinstance(key, bytes):
                self._complain(describe_bad_key(key))
            else:
                self._complain(f"A job was stored without its class's command {text(key[0])}: {text(key[1])}")

    def _complain(self, message: str) -> None:
        if (now := time.monotonic()) >= self._forget_complaints_at:
            self._complaints, self._forget_complaints_at = set(), now + REMIND_SECONDS
        if message not in self._complaints:
            self._complaints.add(message)
            log.error("%s", message)


def describe_bad_key(key: bytes) -> str:
    return f"The Redis key {text(key)!r} holds a value of the wrong type: rename or delete it"
