"""RQ's commands that stop a job, in a form that the supervisor and a job process can both match."""

from collections.abc import Collection
from dataclasses import dataclass

from rq_delayed.model.claims import Claim, Termination, TerminationKind
from rq_delayed.store.leases.commands import Command

_STOPPED = Termination(TerminationKind.STOPPED, "a stop command was sent")
_KILLED = Termination(TerminationKind.KILLED, "a kill-horse command was sent")
BY_KIND = {each.kind: each for each in (_STOPPED, _KILLED)}
NO_NAMES = (0, 0)


def names_of(claim: Claim) -> tuple[int, int]:
    """Hashes, so that ids of any length fit in shared memory. Forked processes hash alike."""
    return hash(f"job {claim.job_id}"), hash(f"execution {claim.execution_id}")


@dataclass(frozen=True)
class Stop:
    termination: Termination
    name: int | None  # None for every job

    @classmethod
    def read(cls, command: Command) -> "Stop | None":
        match command:
            case {"command": "stop-job", "job_id": job_id}:
                return cls(_STOPPED, hash(f"job {job_id}"))
            case {"command": "stop-execution", "execution_id": execution_id}:
                return cls(_STOPPED, hash(f"execution {execution_id}"))
            case {"command": "kill-horse", "execution_id": execution_id}:  # from the app's `kill_horse()`
                return cls(_KILLED, hash(f"execution {execution_id}"))
            case {"command": "kill-horse"}:
                return cls(_KILLED, None)
        return None

    def is_for(self, names: Collection[int]) -> bool:
        return self.name is None or self.name in names
