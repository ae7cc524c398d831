"""The exceptions that users meet."""


class SetupError(Exception):
    """A setting, the app or the Redis server is such that a command can't run. Shown as one line."""


class TooLateError(Exception):
    """A job can't be rescheduled or canceled, because it has started or ended."""


class JobFailedError(Exception):
    """A job whose result was awaited has none.

    Its `status` is failed, stopped or canceled, or finished if its value could not be serialized.
    """

    def __init__(self, job_id: str, status: str, traceback: str | None) -> None:
        super().__init__(job_id, status, traceback)
        self.job_id, self.status, self.traceback = job_id, status, traceback

    def __str__(self) -> str:
        if self.status == "finished":
            return f"job {self.job_id!r} has finished, but its value could not be serialized"
        ended = "has failed" if self.status == "failed" else f"was {self.status}"
        return f"job {self.job_id!r} {ended}" + (
            f":\n{self.traceback}" if self.traceback and self.status == "failed" else ""
        )


class JobCrashedError(Exception):
    """What a failure callback gets for a job whose process died under it."""


class JobInterruptedError(Exception):
    """What a failure callback gets for a job that was interrupted and must not run twice."""


class Interrupted(BaseException):
    """Raised inside a running job at the end of the grace period, by `checkpoint` in a drain, or by a stop.

    It is no `Exception`, so that `finally` runs and `except Exception` doesn't swallow it. A job that is
    handed back runs again, and so does its `finally`: a successor that is booked there is booked twice.
    """


class NoSuchScheduleError(LookupError):
    """The app has stored no schedule of this name."""

    def __str__(self) -> str:
        return f"no stored schedule is named {self.args[0]!r}"


class RunSkippedError(Exception):
    """A run was asked for, but the schedule forbids overlaps, and its last run is unfinished."""


class ScheduleSuspendedError(Exception):
    """A run was asked for, but the schedule is suspended."""


class NoSuchBatchError(LookupError):
    """There is no batch with this id, or it has expired."""

    def __str__(self) -> str:
        return (
            f"there is no batch {self.args[0]!r}: it may have expired, or wait for its transaction's commit"
        )


class BatchClosedError(Exception):
    """A job can't be added to a batch that is sealed, canceled or gone. It has not been stored."""
