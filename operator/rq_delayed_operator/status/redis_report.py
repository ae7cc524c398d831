"""What the managed Redis that runs lacks: sizes that fit each other, or a restart."""

import math
from collections.abc import Iterator

from rq_delayed_operator import names
from rq_delayed_operator.manifests import redis_restart, redis_sizes, redis_stop
from rq_delayed_operator.manifests.completion import find_container
from rq_delayed_operator.manifests.redis_sizes import (
    DISK_PER_BYTE,
    MEMORY_PER_BYTE,
    LiveRedis,
    memory_of,
    volume_for,
)
from rq_delayed_operator.names import Object
from rq_delayed_operator.reasons import Problem
from rq_delayed_operator.snapshot.objects import Observed, condition
from rq_delayed_operator.spec.quantity import amount_of
from rq_delayed_operator.spec.redis import ManagedRedis
from rq_delayed_operator.spec.resource import Spec
from rq_delayed_protocol.load import Memory

FIELD = "spec.redis.managed"
USABLE_SHARE = 0.85
"""Of a volume. Its file system takes some."""


def warnings(spec: Spec, observed: Observed, memory: Memory | None) -> list[Problem]:
    managed, pod = spec.redis.to_manage, observed.running_redis_pod()
    if not (managed and pod):
        return []
    live = LiveRedis.of(observed)
    found = list(_of_sizes(pod, live, memory)) if memory and memory.used else []
    found += _of_volume(managed, live)
    if gains := list(_gains_of_a_restart(spec, managed, pod, live, memory)):
        command = f"kubectl rollout restart statefulset/{names.redis_name(observed.name)}"
        message = f"Redis needs a restart {', and '.join(gains)}. At a quiet moment, run `{command}`"
        found.append(Problem("RedisNeedsRestart", message))
    return found


def memory_to_suggest(memory: Memory) -> int:
    """Room for twice what it holds. A power of two, so that the message seldom changes."""
    needed = max(amount_of(redis_sizes.DEFAULT_MEMORY), 2 * MEMORY_PER_BYTE * memory.used)
    return int(2 ** math.ceil(math.log2(needed)))


def _of_sizes(pod: Object, live: LiveRedis, memory: Memory) -> Iterator[Problem]:
    request, limit, volume = memory_of(pod, "requests"), memory_of(pod, "limits"), _capacity(live)
    most = memory.limit or math.inf
    if request < MEMORY_PER_BYTE * most or 0 < volume < DISK_PER_BYTE * most:
        size = max(memory_to_suggest(memory), request)
        has = f"requests {_shown(request)}" + (f" and has a volume of {_shown(volume)}" if volume else "")
        grows = f"to {_shown(memory.limit)}" if memory.limit else "without limit"
        yield Problem(
            "RedisSizes",
            f"Redis may grow {grows}, but {has}, so it can be evicted or fill its disk with no warning. In "
            f"{FIELD}, set the memory request and limit to {_shown(size)} and storage to "
            f"{_shown(max(volume, volume_for(size)))}, or more in that proportion",
        )
    elif live.is_sized_by_request and limit > request:
        said = f"Redis's maxmemory is half of its memory request of {_shown(request)}"
        yield Problem("RedisSizes", f"{said}, and not of its limit: make the two equal in {FIELD}.resources")
    elif _has_unused_memory(pod, live, memory) and 0 < volume < volume_for(request):
        said = f"The size of Redis's volume limits its maxmemory to {_shown(memory.limit)}"
        cure = f"to use its memory, set {FIELD}.storage to {_shown(volume_for(request))}"
        yield Problem("RedisSizes", f"{said}: {cure}")


def _of_volume(managed: ManagedRedis, live: LiveRedis) -> Iterator[Problem]:
    # A claim may have been grown by hand, past what a stored resource says.
    if live.claim and "spec" in live.claim and managed.storage and live.is_sized_by_request:
        requested = redis_sizes.requested_storage(live.claim)
        if amount_of(managed.storage) < amount_of(requested):
            yield Problem("RedisSizes", f"A volume can't shrink: set {FIELD}.storage back to {requested}")
    is_unreadable = live.claim and "spec" not in live.claim
    if is_unreadable and managed.storage and live.claim_template:
        first_size = redis_sizes.requested_storage(live.claim_template)
        if amount_of(managed.storage) > amount_of(first_size):
            cure = "give the operator get and patch on persistentvolumeclaims"
            yield Problem("RedisSizes", f"Redis's volume can't be grown to {managed.storage}: {cure}")


def _gains_of_a_restart(
    spec: Spec, managed: ManagedRedis, pod: Object, live: LiveRedis, memory: Memory | None
) -> Iterator[str]:
    if redis_restart.lacks_fsync(find_container(pod, "redis"), managed):
        yield "to sync once a second" if managed.fsync == "EverySecond" else "to sync each write"
    if pod["spec"].get("terminationGracePeriodSeconds", 0) < (grace := redis_stop.grace_seconds(spec)):
        yield f"to wait {grace:,} s for draining workers"
    has_grown = _capacity(live) >= volume_for(memory_of(pod, "requests"))
    is_pending = live.claim and condition(live.claim, "FileSystemResizePending").get("status") == "True"
    if is_pending or (memory and has_grown and _has_unused_memory(pod, live, memory)):
        yield "to use its grown volume"


def _has_unused_memory(pod: Object, live: LiveRedis, memory: Memory) -> bool:
    is_ours = live.is_sized_by_request and "maxmemory" not in str(find_container(pod, "redis").get("args"))
    return is_ours and 0 < memory.limit < USABLE_SHARE * memory_of(pod, "requests") / MEMORY_PER_BYTE


def _capacity(live: LiveRedis) -> int:
    """0 if it is unknown."""
    return amount_of((live.claim or {}).get("status", {}).get("capacity", {}).get("storage"))


def _shown(size: int) -> str:
    return f"{size // 2**30}Gi" if size and not size % 2**30 else f"{math.ceil(size / 2**20)}Mi"
