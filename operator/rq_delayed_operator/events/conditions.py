"""The Events for a change of status."""

from collections.abc import Iterator
from typing import get_args

from rq_delayed_operator.events.notice import Notice
from rq_delayed_operator.reasons import Routine
from rq_delayed_operator.spec.status import Condition, Status

WARNINGS = ("BadSchedule", "ManagedRedisWarning", "RedisWarning", "SpecWarning", "UnservedQueues")
"""The other conditions only repeat what Ready says."""


def changes(before: Status, after: Status) -> Iterator[Notice]:
    old, new = ({each.type: each for each in status.conditions} for status in (before, after))
    # While a resource is stalled, a new message is a new mistake. Otherwise it is only the next pod's name.
    if (ready := new.get("Ready")) and _is_news(old.get("Ready"), ready, by_message="Stalled" in new):
        yield _of_readiness(ready)
    if (console := new.get("ConsoleReady")) and _is_news(old.get("ConsoleReady"), console, by_message=False):
        yield _of_readiness(console)
    for type_ in WARNINGS:
        if type_ in new and _is_news(old.get(type_), new[type_], by_message=True):
            yield Notice(new[type_].reason, new[type_].message, True, type_)
        elif type_ in old and type_ not in new and _is_read(new):
            yield Notice("Cleared", f"{type_} no longer holds", False, type_)


def _of_readiness(ready: Condition) -> Notice:
    is_fault = ready.status != "True" and ready.reason not in get_args(Routine)
    return Notice(ready.reason, ready.message, is_fault, ready.type)


def _is_news(old: Condition | None, new: Condition, *, by_message: bool) -> bool:
    return not old or old.reason != new.reason or (by_message and old.message != new.message)


def _is_read(conditions: dict[str, Condition]) -> bool:
    """Without a reading a warning is unknown, not gone."""
    return "LoadAvailable" in conditions and conditions["LoadAvailable"].status == "True"
