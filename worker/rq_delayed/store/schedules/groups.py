"""The schedules that timers declare. Each resource or app has a group of its own."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from redis import Redis

from rq_delayed.model import keys
from rq_delayed.model.text import pairs, raw, text
from rq_delayed.store.schedules.planning import Asking, Plans, with_plans
from rq_delayed.store.schedules.records import Definition, State, given
from rq_delayed.store.session import Session

# For timers that name none.
UNNAMED_GROUPS = ("default", *(f"default-{number}" for number in range(2, 51)))


@dataclass(frozen=True, kw_only=True)
class Entry:
    """One that is left out has only a name and a definition."""

    name: str
    definition: Definition
    rule: str | None = None
    digest: str | None = None
    suspended: bool = False
    file: str | None = None

    def for_script(self) -> dict[str, Any]:
        return given(self) | {"definition": given(self.definition)}


@dataclass(frozen=True, kw_only=True)
class Synced(Asking):
    is_in_force: bool
    needs_entries: bool
    states: list[bytes]
    next: int | None  # when to look at the group

    @property
    def states_by_name(self) -> dict[str, State]:
        return {text(name): State.read(text(state)) for name, state in pairs(self.states)}


def sync(
    session: Session, identity: Mapping[str, object], entries: Sequence[Entry], *, has_sent: bool
) -> Synced:
    """`identity` has the group, the generation and the digest. The entries go only if Redis may lack them."""

    def call(plans: Plans, **more: object) -> Synced:
        return session.ask(Synced, "schedules.sync", **identity, size=len(entries), plans=plans, **more)

    synced = call({})
    if synced.needs_entries or (synced.is_in_force and not has_sent):
        return with_plans(lambda plans: call(plans, entries=[each.for_script() for each in entries]))
    return synced


def choose_group(redis: Redis, entries: Sequence[Entry], file: str | None) -> str:
    """The one that has had this app's schedules, or else a free one.

    Another app may have a schedule of the same name, but then it has its own function, and its own queue
    or its own package.
    """
    definitions = {entry.name: entry.definition for entry in entries}

    def is_this_apps(name: str, state: State) -> bool:
        ours = definitions.get(name)
        is_alike = ours and (state.func is None or state.func == ours.func or _home(state) == _home(ours))
        return bool(is_alike or (file and state.file == file))

    reads: Any = redis.pipeline(transaction=False)
    for group in UNNAMED_GROUPS:
        reads.hgetall(raw(keys.schedule_states(group))).exists(raw(keys.schedule_lead(group)))
    replies = reads.execute()
    likeness, free = {}, []
    for group, states, has_timer in zip(UNNAMED_GROUPS, replies[::2], replies[1::2], strict=True):
        likeness[group] = sum(
            is_this_apps(text(name), State.read(text(each))) for name, each in states.items()
        )
        if not (states or has_timer):
            free.append(group)
    likest = max(likeness, key=likeness.__getitem__)
    return free[0] if free and not likeness[likest] else likest


def _home(schedule: State | Definition) -> tuple[str | None, str]:
    return schedule.queue, (schedule.func or "").partition(".")[0]
