"""Pauses, resumes and limits a queue, and says what came of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from rq_delayed.admin import flows
from rq_delayed.admin.change_log import Report
from rq_delayed.admin.inspection import Inspector
from rq_delayed.admin.workers import list_workers
from rq_delayed.model.words import counted, duration, sentence
from rq_delayed.store.flow import rules
from rq_delayed.store.load.reading import read_load
from rq_delayed_protocol.load import Flow


@dataclass(frozen=True)
class Scope:
    """Some of the limits that were set by hand on a queue: by default all, and every key's."""

    queue: str
    key: str | None = None
    name: str | None = None  # one of `rules.LIMITS`

    def __str__(self) -> str:
        return f"the key {self.key} of {self.queue}" if self.key else self.queue


def pause(inspector: Inspector, queue: str, length: timedelta | None) -> Report:
    before = _flow(inspector, queue)
    was = before and flows.describe_pause(before)
    caveat = _doubt(inspector, queue)
    if length and before and "resource" in before.paused_by:
        caveat = "The resource pauses it too, so it stays paused after that"
    rules.pause(inspector.redis, queue, length)
    until = f"for {duration(length.total_seconds())}" if length else "until it is resumed"
    return Report(f"Paused {queue} {until}", was or "not paused", caveat)


def resume(inspector: Inspector, queue: str) -> tuple[Report, bool]:
    """Also returns whether the resource still pauses it."""
    before = _flow(inspector, queue)
    is_still_paused = rules.resume(inspector.redis, queue)
    if not (before and (was := flows.describe_pause(before))):
        return Report.unchanged(f"the queue {queue!r} was not paused"), is_still_paused
    if not is_still_paused:
        return Report(f"Resumed {queue}", was), False
    caveat = f"The resource still pauses {queue}: set its `paused` to false there"
    if "hand" in before.paused_by:
        return Report(f"Ended the pause by hand of {queue}", was, caveat), True
    return Report.unchanged(f"{queue} was not paused by hand", caveat), True


def limit(inspector: Inspector, queue: str, limits: rules.Limits, key: str | None) -> Report:
    scope, caveat = Scope(queue, key), _doubt(inspector, queue)
    if key:
        was = flows.own_limits(inspector.redis, queue, key).get(key, "no limits of its own")
    else:
        flow = _flow(inspector, queue)
        was = "; ".join(flows.describe_limit(flow, name) for name in limits)
    rules.set_limits(inspector.redis, queue, limits, key)
    now = " and ".join(f"{flows.LIMIT_WORDS[name]} {value or 'unlimited'}" for name, value in limits.items())
    return Report(f"Set {now} on {scope}", was, caveat)


def set_by_hand(inspector: Inspector, scope: Scope) -> list[str]:
    """What `clear` would remove."""
    if scope.key:
        own = flows.own_limits(inspector.redis, scope.queue, scope.key).get(scope.key)
        return [each for each in (own.split("; ") if own else ()) if scope.name in (None, each.split()[0])]
    if not (flow := _flow(inspector, scope.queue)):
        return []
    names = [name for name in flow.by_hand if scope.name in (None, name)]
    found = [flows.describe_limit(flow, name).removesuffix(" (by hand)") for name in names]
    if scope.name:
        return found
    by_key = flows.own_limits(inspector.redis, scope.queue)
    found += [f"{limits.replace('; ', ' and ')} for the key {key}" for key, limits in by_key.items()]
    more = flow.keys_with_own_limits - len(by_key)
    return found + ([f"the limits of {counted(more, 'more key')}"] if more > 0 else [])


def clear(inspector: Inspector, scope: Scope) -> Report:
    was, before = set_by_hand(inspector, scope), _of_resource(_flow(inspector, scope.queue))
    rules.clear_limits(inspector.redis, scope.queue, scope.key, scope.name)
    left = _of_resource(_flow(inspector, scope.queue))
    caveat = f"The resource's limits hold, and only an edit of it changes them: {'; '.join(left)}"
    caveat = caveat if left and not scope.key else ""
    what = f"the limit on {flows.LIMIT_WORDS[scope.name]}" if scope.name else "the limits"
    if abandoned := [each for each in before if each not in left]:
        whose = "set by hand, and those" if was else "that were"
        said = f"Cleared the limits {whose} left on {scope} by a resource whose timers are gone"
        return Report(said, "; ".join([*was, *abandoned]), caveat)
    if not was:
        return Report.unchanged(
            f"{scope} had no {'such limit' if scope.name else 'limits'} set by hand", caveat
        )
    return Report(f"Cleared {what} set by hand on {scope}", "; ".join(was), caveat)


def _flow(inspector: Inspector, queue: str) -> Flow | None:
    return read_load(inspector.session, [queue]).queues[queue].flow


def _of_resource(flow: Flow | None) -> Sequence[str]:
    names = [name for name in rules.LIMITS if flow and getattr(flow, name) and name not in flow.by_hand]
    return [flows.describe_limit(flow, name) for name in names]


def _doubt(inspector: Inspector, queue: str) -> str:
    doubts = flows.doubts(inspector, queue, list_workers(inspector))
    return sentence(doubts[0]).removesuffix(".") if doubts else ""
