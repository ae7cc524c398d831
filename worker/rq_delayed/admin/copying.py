"""Copies a Redis database by plain commands, so the two servers need no common format of snapshots."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import Any

from redis import Redis, ResponseError

from rq_delayed.connection.server import check_rights, check_server
from rq_delayed.errors import SetupError
from rq_delayed.model.keys import KEY_PREFIX
from rq_delayed.model.text import text

KEYS_AT_ONCE, WORDS_AT_ONCE = 200, 2000
# The pause is renewed as the copy goes on, so one that is killed holds the source up no longer than this.
PAUSE_SECONDS = 30

_READS: dict[bytes, Callable[[Any, bytes], object]] = {
    b"string": lambda redis, key: redis.get(key),
    b"list": lambda redis, key: redis.lrange(key, 0, -1),
    b"set": lambda redis, key: redis.smembers(key),
    b"hash": lambda redis, key: redis.hgetall(key),
    b"zset": lambda redis, key: redis.zrange(key, 0, -1, withscores=True),
    b"stream": lambda redis, key: redis.xrange(key),
}


def check(source: Redis, target: Redis) -> list[str]:
    """Raises `SetupError` if the copy can't work. Returns what makes the target unsafe."""
    if (server := _run_id(source)) and server == _run_id(target):
        raise SetupError("the target's URL leads to the source's own server: name another server")
    warnings = [warning.message for warning in check_server(target)]
    check_rights(target)
    if keys := target.dbsize():
        raise SetupError(f"the target's database must be empty, and its DBSIZE is {keys}")
    for _ in _batches(source):
        pass
    return warnings


def copy_database(source: Redis, target: Redis) -> int:
    """Returns the number of keys. Writes to the source wait meanwhile, so the copy is of one instant."""
    with _writes_paused(source) as renew:
        _require_standstill(source)
        for batch in _batches(source):
            reads, writes = source.pipeline(transaction=False), target.pipeline(transaction=False)
            for key, kind in batch:
                _READS[kind](reads, key)
                reads.pttl(key)
            replies = reads.execute()
            renew()
            for (key, kind), value, left in zip(batch, replies[::2], replies[1::2], strict=True):
                if left == -2:  # it has expired
                    continue
                writes.delete(key)  # SCAN may name a key twice
                for command, *words in _commands(kind, value):
                    writes.execute_command(command, key, *words)
                if left >= 0:
                    writes.pexpire(key, left)
            writes.execute()
        renew()
    return int(target.dbsize())


def _run_id(redis: Any) -> str | None:
    """None if the server hides it."""
    try:
        return str(redis.info("server")["run_id"])
    except (ResponseError, KeyError):
        return None


def _require_standstill(source: Any) -> None:
    """A job that ran on the source after the copy would run again on the target."""
    if source.pttl(f"{KEY_PREFIX}suspended") != -1:
        raise SetupError("suspend the workers first, with `rq suspend` and no --duration")
    now, _ = source.time()
    for registry in source.scan_iter(f"{KEY_PREFIX}wip:*", count=10_000, _type="zset"):
        if running := source.zcount(registry, now, "+inf"):
            raise SetupError(f"wait until no job runs: {text(registry)!r} has {running}")


def _batches(source: Any) -> Iterator[list[tuple[bytes, bytes]]]:
    """Of keys, each with its type."""
    cursor = None
    while cursor != 0:
        cursor, keys = source.scan(cursor or 0, count=KEYS_AT_ONCE)
        types = source.pipeline(transaction=False)
        for key in keys:
            types.type(key)
        batch = [(key, kind) for key, kind in zip(keys, types.execute(), strict=True) if kind != b"none"]
        for key, kind in batch:
            if kind not in _READS or (kind == b"stream" and _has_consumers(source, key)):
                raise SetupError(
                    f"the key {text(key)!r} is a module's, or a stream with consumers: move it first"
                )
        yield batch


def _has_consumers(source: Any, stream: bytes) -> bool:
    return not stream.startswith(KEY_PREFIX.encode()) and bool(source.xinfo_groups(stream))


def _commands(kind: bytes, value: Any) -> Iterator[Sequence[Any]]:
    """Each lacks its key."""
    if kind == b"string":
        yield "SET", value
    elif kind == b"stream":
        yield from (("XADD", entry, *chain.from_iterable(fields.items())) for entry, fields in value)
    else:
        command, words = (
            {b"list": "RPUSH", b"set": "SADD", b"hash": "HSET", b"zset": "ZADD"}[kind],
            list(value),
        )
        if kind == b"hash":
            words = list(chain.from_iterable(value.items()))
        elif kind == b"zset":
            words = [word for member, score in value for word in (score, member)]
        for first in range(0, len(words), WORDS_AT_ONCE):
            yield command, *words[first : first + WORDS_AT_ONCE]


@contextmanager
def _writes_paused(source: Redis) -> Iterator[Callable[[], None]]:
    until = time.monotonic() + PAUSE_SECONDS

    def renew() -> None:
        nonlocal until
        asked_at = time.monotonic()
        source.client_pause(1000 * PAUSE_SECONDS, all=False)
        if time.monotonic() > until:
            raise SetupError("the copy stood still for so long that the source may have changed")
        until = asked_at + PAUSE_SECONDS

    renew()
    try:
        yield renew
    finally:
        source.client_unpause()
