"""Checks that a Redis server can keep our promises."""

import re
from typing import Any

from redis import Redis, ResponseError

from rq_delayed.connection.clients import HAS_HASH_TAG, OLDEST_REDIS
from rq_delayed.errors import SetupError
from rq_delayed.model import keys
from rq_delayed.model.keys import KEY_PREFIX
from rq_delayed.store.scripts import needs_to_move_jobs, run_script
from rq_delayed_protocol.load import RedisWarning


def check_server(redis: Redis) -> list[RedisWarning]:
    """Raises `SetupError` for a server that can't work at all, and returns what makes one unsafe."""
    info = _describe(redis)
    version = str(info.get("redis_version", ""))
    major = version.partition(".")[0]
    if major.isdecimal() and int(major) < OLDEST_REDIS[0]:
        raise SetupError(f"Redis {version} is too old: rq-delayed needs Redis 7 or later, or Valkey")
    if info.get("cluster_enabled") and not HAS_HASH_TAG:
        raise SetupError(
            "Redis is in cluster mode, which needs a hash tag in the key prefix: set RQ_KEY_PREFIX "
            "(spec.redis.keyPrefix) to something like {rq}, for producers too"
        )
    _check_scripting(redis)

    warnings = []
    policy = info.get("maxmemory_policy")
    # A hosted server that hides its limit still has one.
    if policy and policy != "noeviction" and info.get("maxmemory") != 0:
        message = f"Redis may drop jobs when it is full: its maxmemory-policy is {policy}. Set noeviction"
        warnings.append(RedisWarning.of("EvictionPolicy", message))
    known = {
        "version": major.isdecimal(),
        "cluster mode": "cluster_enabled" in info or HAS_HASH_TAG,
        "eviction policy": policy,
    }
    if unknown := ", ".join(fact for fact, is_known in known.items() if not is_known):
        message = f"rq-delayed could not check Redis's {unknown}: INFO is refused, or does not tell"
        warnings.append(RedisWarning.of("Unchecked", message))
    # Under another prefix the key isn't this app's, and could be in another cluster slot.
    if KEY_PREFIX == "rq:" and redis.exists(keys.RQ_SCHEDULER_JOBS):
        message = (
            "the package rq-scheduler holds jobs that no timer serves: "
            "take them over with `rq-delayed import-rq-scheduler`, or keep rqscheduler running"
        )
        warnings.append(RedisWarning.of("RqSchedulerJobs", message))
    return warnings


def check_rights(redis: Redis) -> None:
    """Raises Redis's error if it refuses a command that jobs need. A full Redis passes."""
    run_script(redis, "load.memory", {"only_looks": True, "needs": needs_to_move_jobs()}, allow_oom=True)


def _describe(redis: Redis) -> dict[str, Any]:
    """INFO's fields, as far as the server tells. Hosted servers rename, forbid or shorten the command."""
    info = dict(_ask(redis, "INFO"))
    if "redis_version" not in info or "cluster_enabled" not in info:
        reply = _ask(redis, "HELLO")
        hello = reply if isinstance(reply, dict) else dict(zip(reply[::2], reply[1::2], strict=True))
        if b"version" in hello:
            info.setdefault("redis_version", hello[b"version"].decode())
        if b"mode" in hello:
            info.setdefault("cluster_enabled", hello[b"mode"] == b"cluster")
    return info


def _ask(redis: Redis, command: str) -> Any:
    try:
        return redis.execute_command(command)
    except ResponseError as error:
        if str(error).startswith("BUSY"):  # with someone's script, and it will answer later
            raise
        if re.search("DB index|SELECT is not allowed", str(error)):  # the connection itself was refused
            raise SetupError(f"Redis has no database of the number that is given: {error}") from error
        return {}


def _check_scripting(redis: Redis) -> None:
    """Without these commands nothing works, and waiting doesn't help."""
    try:
        redis.evalsha(redis.script_load("return redis.call('TIME')"), 0)
    except ResponseError as error:
        # Any other refusal, such as an ACL's, can end while we run. The call that meets it reports it.
        if re.search(r"unknown (\w+ )?command", str(error), re.IGNORECASE):
            needs = "rq-delayed needs SCRIPT LOAD, EVALSHA and TIME"
            raise SetupError(f"{needs}, but Redis says: {error}") from error
