"""What Redis remembers of a group of recurring schedules."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import chain

from rq.job import Job

from rq_delayed.store.scripts import pairs, run_script, text
from rq_delayed.store.session import Session


@dataclass
class ScheduleState:
    """Times are milliseconds since the Unix epoch."""

    cursor: int  # everything due up to here has been dealt with
    skipped: int
    last_due: int | None
    last_job: str | None


class ScheduleGroup:
    def __init__(self, session: Session, name: str, digests: Mapping[str, str]) -> None:
        self._session, self._name, self._digests = session, name, digests
        self._digest = hashlib.sha256(json.dumps(digests, sort_keys=True).encode()).hexdigest()

    def sync(self, generation: float) -> tuple[bool, dict[str, ScheduleState]]:
        """Returns whether these schedules are the ones in force, and the states of those that are."""
        in_force, stored = self._session.run(
            "schedules_sync",
            group=self._name,
            generation=generation,
            digest=self._digest,
            digests=self._digests,
        )
        states = {text(name): json.loads(state) for name, state in pairs(stored)}
        return bool(in_force), {
            name: ScheduleState(state["cursor"], state["skipped"], state.get("lastDue"), state.get("lastJob"))
            for name, state in states.items()
        }

    def fire(self, name: str, due: int, job: Job, *, forbid_overlap: bool) -> str:
        """Returns fired, skipped or stale."""
        args = {
            "group": self._name,
            "name": name,
            "digest": self._digests[name],
            "due": due,
            "forbid_overlap": forbid_overlap,
            "queue": job.origin,
            "id": job.id,
        }
        return text(run_script(self._session.redis, "schedule_fire", args, *chain(*job.to_dict().items())))
