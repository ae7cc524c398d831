"""What Redis remembers of a group of recurring schedules."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

from rq.job import Job

from rq_delayed.model.text import pairs, text
from rq_delayed.store.scripts import run_script
from rq_delayed.store.session import Session


@dataclass
class ScheduleState:
    """Times are milliseconds since the Unix epoch."""

    cursor: int  # everything due up to here has been dealt with
    skipped: int
    last_due: int | None
    last_job: str | None


def read_states(stored: Iterable[tuple[bytes, bytes]]) -> dict[str, ScheduleState]:
    states = {text(name): json.loads(state) for name, state in stored}
    return {
        name: ScheduleState(state["cursor"], state["skipped"], state.get("lastDue"), state.get("lastJob"))
        for name, state in states.items()
    }


class Digests(NamedTuple):
    """Of one schedule. The two are equal unless it sets an option whose edit keeps the cursor."""

    whole: str  # decides which timers have the schedules in force
    cursor: str  # decides whether the stored cursor still holds


@dataclass(frozen=True)
class _Synced:
    is_in_force: bool
    states: list[bytes]


@dataclass(frozen=True)
class _Fired:
    outcome: str
    last_job: str


class ScheduleGroup:
    def __init__(self, session: Session, name: str, digests: Mapping[str, Digests]) -> None:
        self._session, self._name = session, name
        self._digests = {schedule: each.cursor for schedule, each in digests.items()}
        whole = {schedule: each.whole for schedule, each in digests.items()}
        self.digest = hashlib.sha256(json.dumps(whole, sort_keys=True).encode()).hexdigest()

    def sync(self, generation: float) -> tuple[bool, dict[str, ScheduleState]]:
        """Returns whether these schedules are the ones in force, and the states of those that are."""
        identity = {"group": self._name, "generation": generation, "digest": self.digest}
        synced = self._session.ask(_Synced, "schedules.sync", **identity, digests=self._digests)
        return synced.is_in_force, read_states(pairs(synced.states))

    def fire(self, name: str, due: int, job: Job, *, forbid_overlap: bool) -> str:
        """Returns fired, skipped, stale or unknown, as fire.lua describes."""
        return self._fire(name, due, job, forbid_overlap=forbid_overlap)[0]

    def fire_by_hand(self, name: str, now: int, job: Job, *, forbid_overlap: bool) -> tuple[str, str]:
        """Like `fire`, but leaves the cursor. Returns the outcome, and the id of the last run."""
        return self._fire(name, now, job, forbid_overlap=forbid_overlap, by_hand=True, set_digest=self.digest)

    def _fire(self, name: str, due: int, job: Job, **options: object) -> tuple[str, str]:
        args = {
            "group": self._name,
            "name": name,
            "digest": self._digests[name],
            "due": due,
            "queue": job.origin,
            "id": job.id,
            **options,
        }
        reply = run_script(self._session.redis, "schedules.fire", args, *chain(*job.to_dict().items()))
        fired = self._session.read(_Fired, reply)
        return fired.outcome, fired.last_job
