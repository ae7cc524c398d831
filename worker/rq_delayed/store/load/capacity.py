"""Whether Redis takes writes and can save them, and how close it is to its maxmemory."""

import time
from dataclasses import dataclass
from typing import Any

from redis import ResponseError

from rq_delayed.store.errors import refusal_in, refuses_writes
from rq_delayed.store.scripts import needs_to_move_jobs
from rq_delayed.store.session import Session
from rq_delayed_protocol.load import Memory, RedisWarning

# A server that hides INFO may log each refusal.
ASK_AGAIN_SECONDS = 60
_SAVES = {
    "aof_last_bgrewrite_status": "rewrite its append-only file, which now keeps growing",
    "rdb_last_bgsave_status": "save its last snapshot",
}


@dataclass(frozen=True)
class Capacity:
    memory: Memory
    warnings: list[RedisWarning]
    refusal: str | None = None  # why Redis refuses writes, if that is not for want of memory


@dataclass(frozen=True)
class _Room:
    is_full: bool
    is_nearly_full: bool


class CapacityCheck:
    def __init__(self, session: Session, *, only_looks: bool = False) -> None:
        self._session, self._only_looks = session, only_looks
        self._info_is_hidden_until = 0.0

    def run(self) -> Capacity:
        used, limit = self._used_and_limit()
        share = {"share": used / limit if limit else 0} if used else {}
        args = {**share, "only_looks": self._only_looks, "needs": needs_to_move_jobs()}
        try:
            room = self._session.read(_Room, self._session.run_even_if_full("load.memory", args))
        except ResponseError as error:
            if not refuses_writes(error):
                raise
            self._session.note(error)
            return Capacity(
                Memory(used=used, limit=limit, is_full=False),
                [],
                refusal_in(error) or f"Redis refuses writes: {error}",
            )
        memory = Memory(used=used, limit=limit, is_full=room.is_full)
        warnings = [_warning(memory)] if room.is_full or room.is_nearly_full else []
        return Capacity(memory, warnings + (self._failed_saves() if used else []))

    def _failed_saves(self) -> list[RedisWarning]:
        try:
            info: Any = self._session.redis.info("persistence")
        except ResponseError:
            return []
        failed = " or ".join(what for field, what in _SAVES.items() if info.get(field) == "err")
        cure = "Its disk may be too small, or its memory for a fork. Its log says which"
        return [RedisWarning.of("RedisSaveFailing", f"Redis could not {failed}. {cure}")] if failed else []

    def _used_and_limit(self) -> tuple[int, int]:
        """Zeros unless Redis tells both."""
        if time.monotonic() < self._info_is_hidden_until:
            return 0, 0
        try:
            info: Any = self._session.redis.info("memory")
            # Redis leaves the buffers of its replicas and its append-only file out of the comparison.
            used = int(info["used_memory"]) - int(info.get("mem_not_counted_for_evict", 0))
            return max(0, used), max(0, int(info["maxmemory"]))
        except (ResponseError, KeyError, ValueError) as error:
            if str(error).startswith("BUSY"):  # with someone's script, and it will answer later
                raise
            self._info_is_hidden_until = time.monotonic() + ASK_AGAIN_SECONDS
            return 0, 0


def _warning(memory: Memory) -> RedisWarning:
    """It leaves out the bytes in use, because the operator writes the status whenever a message changes."""
    limit = f"its maxmemory of {memory.limit / 2**20:,.0f} MiB" if memory.limit else "its maxmemory"
    advice = "Give it more memory, or delete jobs and results"
    if memory.is_full:
        effect = "it refuses new jobs, and may have no room for the results of those that run"
        return RedisWarning.of("RedisFull", f"Redis has reached {limit}: {effect}. {advice}")
    return RedisWarning.of("RedisNearlyFull", f"Redis uses over three quarters of {limit}. {advice}")
