"""What a schedule owes at a moment. Lua knows no cron text or zone, so its scripts ask for this."""

from dataclasses import dataclass

from rq_delayed.model.recurrence import Recurrence, read_rule

RETRY_MILLISECONDS = 60_000  # for a timing that this machine can't follow, and another may


@dataclass(frozen=True, slots=True)
class Plan:
    """Times are milliseconds since the Unix epoch."""

    cursor: int  # everything due up to here is dealt with by this plan
    next: int | None  # None after the schedule's end
    due: int | None = None  # the run to fire
    missed: int = 0
    problem: str | None = None


@dataclass(frozen=True, slots=True)
class Bounds:
    deadline_seconds: int
    """How late a run may still fire."""
    end: int | None = None

    def __str__(self) -> str:
        return f"{self.deadline_seconds} {self.end or 0}"

    @classmethod
    def read(cls, text: str) -> "Bounds":
        deadline, end = map(int, text.split())
        return cls(deadline, end or None)

    def clip(self, due: int) -> int | None:
        return due if self.end is None or due <= self.end else None


def plan(recurrence: Recurrence, bounds: Bounds, after: int, now: int) -> Plan:
    """Of the due times since `after`, only the latest fires, and only if it is within the deadline."""
    first, until = recurrence.after(after), min(now, bounds.end or now)
    if first > until:
        return Plan(after, bounds.clip(first))
    latest, count, following = first, 1, recurrence.after(first)
    if following <= until:
        latest, count = recurrence.latest(after, until) or first, recurrence.count(after, until)
        following = recurrence.after(latest)
    if now - latest > 1000 * max(1, bounds.deadline_seconds):  # even a run that is on time is a moment late
        return Plan(latest, bounds.clip(following), missed=count)
    return Plan(latest, bounds.clip(following), due=latest, missed=count - 1)


def answer(question: str, now: int) -> Plan:
    """`question` is as store/schedules/plans.lua asks it."""
    after, deadline, end, rule = question.split(" ", 3)
    try:
        return plan(read_rule(rule), Bounds(int(deadline), int(end) or None), int(after), now)
    except (ValueError, OverflowError) as error:
        return Plan(int(after), now + RETRY_MILLISECONDS, problem=str(error))
