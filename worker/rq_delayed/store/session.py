"""A Redis client whose failures are reported and outlasted."""

import time
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from redis import Redis, RedisError
from redis.exceptions import AuthenticationError, OutOfMemoryError

from rq_delayed.outages import Trouble
from rq_delayed.store.scripts import run_script

T = TypeVar("T")

RETRY_SECONDS = 0.25


def describe(error: RedisError) -> str:
    if isinstance(error, AuthenticationError):
        return f"Redis refused the user or password: {error}"
    if isinstance(error, OutOfMemoryError):
        return "Redis has reached its maxmemory and refuses writes"
    return f"{type(error).__name__}: {error}"


class Session:
    def __init__(self, redis: Redis, trouble: Trouble, *, app_redis: Redis | None = None) -> None:
        self.redis = redis
        self.app_redis = app_redis or redis  # what jobs get as `job.connection`
        self.trouble = trouble

    def run(self, script: str, **args: object) -> Any:
        return run_script(self.redis, script, args)

    def note(self, error: RedisError) -> None:
        self.trouble.note(describe(error))
        # Idle connections may be as dead as the one that failed, or lead to a former master.
        for client in (self.redis, self.app_redis):
            client.connection_pool.disconnect(inuse_connections=False)

    def back_off(self, error: RedisError) -> None:
        self.note(error)
        time.sleep(RETRY_SECONDS)

    def insist(self, call: Callable[[], T]) -> T:
        """Repeats `call`, which must be safe to repeat, until Redis answers."""
        while True:
            try:
                return call()
            except RedisError as error:
                self.back_off(error)

    def insist_on(self, script: str, args: Mapping[str, object]) -> Any:
        return self.insist(lambda: run_script(self.redis, script, args))
