"""One run of one job, from its claim to its recorded outcome."""

from asyncio import Task
from contextvars import ContextVar
from typing import Any

from rq.job import Job

from rq_delayed.store.claims import Call, Claim, Success, Verdict
from rq_delayed.store.host import Host


class Attempt:
    call: Call | None = None
    value: object = None
    success: Success | None = None  # set if the claim loop's next batch is to record it

    # The watchdog's view. It changes only under the watchdog's lock.
    thread = 0
    task: "Task[Any] | None" = None
    limit = 0.0
    has_run = False  # the job's function has ended: it is too late to stop it
    stop_reason: Verdict | None = None  # a stop command, or the end of the grace period
    raising: BaseException | None = None
    raising_since = 0.0
    raise_on_signal = False
    abandoned = False  # it would not stop, and whatever it does now counts for nothing

    _job: Job | None = None

    def __init__(self, claim: Claim, host: Host) -> None:
        self.claim, self._host = claim, host

    def job(self) -> Job:
        if self._job is None:
            job = self._host.build_job(self.claim)
            self._job, self._as_claimed = job, self._saved_attributes(job)
        return self._job

    @property
    def changed_its_job(self) -> bool:
        """RQ saves what a job sets on `get_current_job()`, such as `result_ttl`."""
        return self._job is not None and self._saved_attributes(self._job) != self._as_claimed

    def explain(self, error: BaseException) -> None:
        """Only a bare class can be raised in another thread. This gives it its message."""
        if self.raising and type(error) is type(self.raising) and not error.args:
            error.args = self.raising.args

    @staticmethod
    def _saved_attributes(job: Job) -> dict[str, object]:
        return {name: value for name, value in vars(job).items() if name[0] != "_" and name != "meta"}


current_attempt: ContextVar[Attempt | None] = ContextVar("current_attempt", default=None)
