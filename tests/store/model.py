"""What the store should hold, in plain Python."""

from collections import Counter
from dataclasses import dataclass, field

from rq_delayed.store.leases.lease import Lease

QUEUES = ("high", "low")
LIMIT, LIMIT_SLOTS = "scarce", 1
CRASHES = ("crashed", "overdue", "lapsed")
VERDICTS = ("timeout", "stopped", "killed")


@dataclass(eq=False, kw_only=True)
class ModelJob:
    id: str
    queue: str
    state: str  # scheduled, waiting, held, verdict, finished, failed, canceled or deleted
    limited: bool
    retries_left: int = 1
    crashes: int = 0
    verdict: str | None = None
    execution: str | None = None  # until a script lets go of it, also once the job is canceled or deleted
    recorded_by: str | None = None

    @property
    def is_wanted(self):
        return self.state not in ("canceled", "deleted")


@dataclass(eq=False)
class ModelLease:
    real: Lease
    is_open: bool = True
    turn: int = 0
    held: dict[str, ModelJob] = field(default_factory=dict)  # as Redis sees it
    known: set[str] = field(default_factory=set)  # as its process sees it
    unconfirmed: dict[str, str] | None = None  # the outcomes of a turn whose reply was lost
    reading: tuple[float, float, int] | None = None  # the last time, busy seconds and jobs held


class Model:
    def __init__(self):
        self.jobs, self.leases, self.counters = {}, [], Counter()

    def hand_back(self, lease, executions, cause, had_company=False):
        alone = len(lease.held) == 1 and not had_company
        for execution in lease.held.keys() & set(executions):
            job = lease.held.pop(execution)
            if not job.is_wanted:
                job.execution = None
                continue
            job.verdict = job.verdict or self._judge(job, lease.real.terms, cause, alone)
            if job.verdict:
                job.state = "verdict"
            else:
                job.state, job.execution = "waiting", None
                self.counters[job.queue, "recovered" if cause in CRASHES else "handedBack"] += 1

    def close(self, lease, cause, had_company=False):
        self.hand_back(lease, list(lease.held), cause, had_company)
        lease.is_open = False

    def record(self, lease, execution, outcome):
        """`outcome` is finished, failed or retried. Returns whether it counts."""
        job = lease.held.pop(execution, None)
        if not job:
            return False
        job.execution = None
        if not job.is_wanted:
            return False
        job.crashes, job.verdict = 0, None
        self.counters[job.queue, "finished" if outcome == "finished" else "failed"] += 1
        if outcome == "retried":
            job.state, job.retries_left = "waiting", job.retries_left - 1
        else:
            job.state, job.recorded_by = outcome, execution.rpartition(":")[2]
        return True

    @staticmethod
    def _judge(job, terms, cause, alone):
        if cause == "unstarted":
            return None
        if cause in VERDICTS:
            return cause
        if terms.on_interrupt == "fail":
            return "interrupted"
        job.crashes += cause in CRASHES
        return "crashed" if cause in CRASHES and alone and job.crashes >= terms.max_crashes else None
