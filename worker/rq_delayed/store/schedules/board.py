"""How people see and fire schedules, which only their timers have.

schedule-groups            set: the groups that have had a listing
schedule-listing:<group>   hash, expires: the digest of a set of schedules, and that set for people (JSON)
schedule-orders:<group>    list: runs that people have asked for, which the timer in force takes
schedule-answer:<order>    string, expires: that timer's answer
"""

import json
import secrets
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from redis import Redis

from rq_delayed.model.keys import OURS
from rq_delayed.model.text import raw, text
from rq_delayed.store.schedules.state import ScheduleState, read_states

GROUPS = f"{OURS}schedule-groups"
LISTED_SECONDS = 600  # after its last timer has gone
ORDER_SECONDS = 4
POLL_SECONDS = 0.05


@dataclass(frozen=True)
class ListedSchedules:
    group: str
    schedules: list[dict[str, Any]]
    states: dict[str, ScheduleState]
    has_timer: bool


def publish(redis: Redis, group: str, digest: str, schedules: list[dict[str, Any]]) -> None:
    key, listing = _key("listing", group), json.dumps(schedules).encode()
    writes: Any = redis.pipeline(transaction=False)
    if redis.hmget(key, ["digest", "schedules"]) != [digest.encode(), listing]:
        writes.hset(key, mapping={"digest": digest, "schedules": listing})
    writes.expire(key, LISTED_SECONDS).sadd(GROUPS, raw(group)).expire(GROUPS, LISTED_SECONDS).execute()


def read_listings(redis: Redis) -> list[ListedSchedules]:
    client: Any = redis
    listings = []
    for group in sorted(map(text, client.smembers(GROUPS))):
        reads = client.pipeline(transaction=False).hmget(_key("listing", group), ["digest", "schedules"])
        reads.hget(raw(f"{OURS}schedules-lead:{group}"), "digest").hgetall(raw(f"{OURS}schedules:{group}"))
        (digest, schedules), in_force, states = reads.execute()
        if schedules:
            listings.append(
                ListedSchedules(group, json.loads(schedules), read_states(states.items()), digest == in_force)
            )
    return listings


def place_order(redis: Redis, group: str, order: Mapping[str, object]) -> dict[str, str] | None:
    """Returns the timer's answer, or None if no timer has taken the order, which then is void."""
    client: Any = redis
    order_id, orders = secrets.token_hex(8), _key("orders", group)
    entry = json.dumps({**order, "id": order_id, "until": client.time()[0] + ORDER_SECONDS})
    client.pipeline().rpush(orders, entry).expire(orders, ORDER_SECONDS * 2).execute()
    for is_taken in (False, True):
        deadline = time.monotonic() + ORDER_SECONDS
        while time.monotonic() < deadline:
            if answer := client.getdel(_key("answer", order_id)):
                return dict(json.loads(answer))
            time.sleep(POLL_SECONDS)
        if not is_taken and client.lrem(orders, 1, entry):
            return None
    return {"refusal": "a timer took the order, and gave no answer: look whether the run is there"}


def take_orders(redis: Redis, group: str, now: float) -> list[dict[str, Any]]:
    entries: Any = redis.lpop(_key("orders", group), 10)
    return [order for order in map(json.loads, entries or ()) if order["until"] + 1 > now]


def answer_order(redis: Redis, order: Mapping[str, Any], answer: Mapping[str, str]) -> None:
    redis.set(_key("answer", order["id"]), json.dumps(answer), ex=60)


def _key(kind: str, name: str) -> Any:
    return raw(f"{OURS}schedule-{kind}:{name}")
