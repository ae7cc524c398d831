"""What a job does on each of its planned runs, and what each must leave behind."""

from dataclasses import dataclass

from rq.results import Result


@dataclass(frozen=True)
class Step:
    does: str  # return, raise, ask (for a retry), snooze, or spoil (return, and its success callback raises)
    result: Result.Type | None = None
    rebooks: bool = False  # it starts by enqueueing the next step under its own id
    hold: str | None = None  # of a snooze

    @property
    def counted_as(self):
        return {"return": "finished", "snooze": "snoozed"}.get(self.does, "failed")

    @property
    def callbacks(self):
        both = {"success", "failure"}
        return {"return": {"success"}, "raise": {"failure"}, "spoil": both}.get(self.does, set())


FINISH, FAIL = Step("return", Result.Type.SUCCESSFUL), Step("raise", Result.Type.FAILED)
ASK, REBOOK = Step("ask", Result.Type.RETRIED), Step("return", rebooks=True)

PLANS = {
    "succeed": (FINISH,),
    "fail": (FAIL,),
    "retry": (Step("raise"), FINISH),
    "retry in vain": (Step("raise"), Step("raise"), FAIL),
    "ask for a retry": (ASK, FINISH),
    "ask in vain": (ASK, Step("ask", Result.Type.MAX_RETRIES_EXCEEDED)),
    "repeat": (FINISH, FINISH, FINISH),
    "rebook": (REBOOK, REBOOK, FINISH),
    "rebook and raise": (Step("raise", rebooks=True), FINISH),
    "rebook a failure": (REBOOK, FAIL),
    "fail in the callback": (Step("spoil", Result.Type.FAILED),),
    "retry after the callback": (Step("spoil"), FINISH),
    "snooze": (Step("snooze"), FINISH),
    "snooze its key": (Step("snooze", hold="key"), FINISH),
    "snooze its queue": (Step("snooze", hold="queue"), FINISH),
}
GIVEN_RETRIES = ("retry", "retry in vain", "retry after the callback")


def step_number(job):
    """Read from the job's own counts, so that a count that goes wrong shows as a run too many or too few."""
    plan = job.kwargs["plan"]
    if plan in GIVEN_RETRIES:
        return len(PLANS[plan]) - 1 - job.retries_left
    if PLANS[plan][0].does == "snooze":
        return int(bool(job.ended_at))  # nothing counts snoozes
    if plan == "repeat":
        return len(PLANS[plan]) - 1 - job.repeats_left
    return len(job.kwargs.get("booked_by", ())) + (job.number_of_retries or 0)


def step_of(job):
    return PLANS[job.kwargs["plan"]][step_number(job)]
