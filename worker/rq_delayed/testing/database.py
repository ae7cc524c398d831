"""The test's Redis: whether it will do, and what we remove from it afterwards."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from redis import ConnectionPool, Redis, RedisError

from rq_delayed.connection.server import check_server
from rq_delayed.errors import SetupError
from rq_delayed.logs.outages import Trouble
from rq_delayed.model import keys
from rq_delayed.model.text import text
from rq_delayed.store.session import Session

WORKER_NAME = "rq-delayed-test"
# None of these holds a job.
_BOOKKEEPING = (
    *("state", "stats:*", "bell:*", "timer-bell:*", "receipts*", "failing", "missed-runs"),
    *("schedule-groups", f"schedule*:{WORKER_NAME}"),
)


class _ImpatientSession(Session):
    def back_off(self, error: RedisError) -> None:
        raise error  # a worker waits for Redis to come back, and a test must not hang


@contextmanager
def open_session(client: Redis) -> Iterator[Session]:
    if not isinstance(client, Redis):
        kind = f"{type(client).__module__}.{type(client).__name__}"
        raise SetupError(f"the connection must be a redis.Redis, as for RQ's queues, and not a {kind}")
    pool = client.connection_pool
    if pool.connection_class.__module__.startswith("fakeredis"):
        raise SetupError("fakeredis can't run rq-delayed's scripts: use a real Redis 7 or later, or Valkey")
    options: Any = pool.connection_kwargs | {"decode_responses": False}  # jobs are stored as bytes
    ours = Redis(connection_pool=ConnectionPool(pool.connection_class, **options))
    with ExitStack() as stack:
        stack.callback(ours.connection_pool.disconnect)
        check_server(ours)
        _check_unshared(ours)
        _remove_bookkeeping(ours)  # a test that was killed has left its own
        stack.callback(_remove_bookkeeping, ours)
        for_jobs = ours if pool.connection_kwargs.get("decode_responses") else client
        yield _ImpatientSession(ours, Trouble(), app_redis=for_jobs)


def _check_unshared(redis: Redis) -> None:
    """Others would take the test's jobs, and moving time would expire their keys."""
    registered: Any = redis.smembers(f"{keys.KEY_PREFIX}workers")
    found = [
        f"the worker {name!r}"
        for key in registered
        if (name := text(key).removeprefix(f"{keys.KEY_PREFIX}worker:")) != WORKER_NAME and redis.exists(key)
    ]
    if next(redis.scan_iter(f"{_literal(keys.KEY_PREFIX)}scheduler-lock:*", count=10_000), None):
        found.append("a timer or a scheduler")
    if found:
        raise SetupError(f"{found[0]} uses this Redis database: give the tests one of their own")


def _remove_bookkeeping(redis: Redis) -> None:
    ours = [key for each in _BOOKKEEPING for key in redis.scan_iter(_literal(keys.OURS) + each, count=10_000)]
    redis.delete(f"{keys.KEY_PREFIX}worker:{WORKER_NAME}", *ours)


def _literal(prefix: str) -> str:
    return "".join(f"\\{character}" if character in r"\*?[" else character for character in prefix)
