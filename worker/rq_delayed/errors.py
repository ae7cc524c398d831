"""The exceptions that users meet."""


class SetupError(Exception):
    """A setting, the app or the Redis server is such that a command can't run. Shown as one line."""


class TooLateError(Exception):
    """Raised when a job can't be rescheduled or canceled, because it has started or ended."""


class JobFailedError(Exception):
    """Raised by `queue.result` for a job that has ended with no return value."""

    def __init__(self, job_id: str, status: str, traceback: str | None) -> None:
        super().__init__(job_id, status, traceback)
        self.job_id = job_id
        """The job's id."""
        self.status = status
        """"failed", "stopped" or "canceled", or "finished" if the job's value could not be serialized."""
        self.traceback = traceback
        """The job's traceback as text, or None if it has none."""

    def __str__(self) -> str:
        if self.status == "finished":
            return f"job {self.job_id!r} has finished, but its value could not be serialized"
        ended = "has failed" if self.status == "failed" else f"was {self.status}"
        return f"job {self.job_id!r} {ended}" + (
            f":\n{self.traceback}" if self.traceback and self.status == "failed" else ""
        )


class JobCrashedError(Exception):
    """The exception that a failure callback gets if the job has failed because its process died."""


class JobInterruptedError(Exception):
    """The exception that a failure callback gets if the job was cut short under `--on-interrupt fail`."""


class Interrupted(BaseException):
    """Raised inside a running job to end it early.

    `checkpoint` raises it while the worker shuts down. The worker raises it at a stop command and at the end
    of the grace period, unless the job has its own process, which is killed. `--unwind` and `--on-interrupt
    fail` have it raised there too.

    It is a `BaseException`, so `finally` runs and `except Exception` doesn't swallow it. A job that goes back
    to its queue runs again, and so does its `finally`: a job that you enqueue there is enqueued twice.
    """


class NoSuchScheduleError(LookupError):
    """Raised when your app has stored no schedule of the given name."""

    def __str__(self) -> str:
        return f"no stored schedule is named {self.args[0]!r}"


class RunSkippedError(Exception):
    """Raised by `run_schedule` if the schedule forbids overlapping runs, and its last run has not ended."""


class ScheduleSuspendedError(Exception):
    """Raised by `run_schedule` if the schedule is suspended."""


class NoSuchBatchError(LookupError):
    """Raised when there is no batch with the given id, or the batch has expired."""

    def __str__(self) -> str:
        return (
            f"there is no batch {self.args[0]!r}: it may have expired, or wait for its transaction's commit"
        )


class BatchClosedError(Exception):
    """Raised when a job can't be added to a batch. The job has not been stored.

    The batch has been canceled or has expired, or its `with` block has ended, after which only its running
    members can add to it.
    """
