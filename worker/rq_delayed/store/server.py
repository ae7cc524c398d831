"""Checks that a Redis server can keep our promises."""

from dataclasses import dataclass
from typing import Any

from redis import Redis
from redis.exceptions import NoPermissionError

from rq_delayed.errors import SetupError
from rq_delayed.store import keys
from rq_delayed.store.connection import HAS_HASH_TAG
from rq_delayed.store.keys import KEY_PREFIX


@dataclass(frozen=True)
class ServerWarning:
    reason: str
    message: str


def check_server(redis: Redis) -> list[ServerWarning]:
    """Raises `SetupError` for a server that can't work at all, and returns what makes one unsafe."""
    try:
        info: Any = redis.info()
    except NoPermissionError:
        return [
            ServerWarning("Unchecked", "this Redis user may not run INFO, so eviction can't be ruled out")
        ]
    version = str(info["redis_version"])
    if int(version.partition(".")[0]) < 7:
        raise SetupError(f"Redis {version} is too old: rq-delayed needs Redis 7 or later, or Valkey")
    if info.get("cluster_enabled") and not HAS_HASH_TAG:
        raise SetupError(
            "Redis is in cluster mode, which needs a hash tag in the key prefix: set RQ_KEY_PREFIX "
            "(spec.redis.keyPrefix) to something like {rq}, for producers too"
        )
    warnings = []
    policy = info.get("maxmemory_policy", "noeviction")
    if info.get("maxmemory") and policy != "noeviction":
        message = f"Redis may drop jobs when it is full: its maxmemory-policy is {policy}, not noeviction"
        warnings.append(ServerWarning("EvictionPolicy", message))
    # Under another prefix the key isn't this app's, and could be in another cluster slot.
    if KEY_PREFIX == "rq:" and redis.exists(keys.RQ_SCHEDULER_JOBS):
        message = (
            "the package rq-scheduler holds jobs that no timer serves: keep rqscheduler running for them"
        )
        warnings.append(ServerWarning("RqSchedulerJobs", message))
    return warnings
