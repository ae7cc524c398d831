"""Answers the questions of scripts that need a plan: see plans.lua."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import TypeVar

from rq_delayed.model.plans import Plan, answer
from rq_delayed.model.recurrence import time_text

Plans = Mapping[str, Mapping[str, object]]


@dataclass(frozen=True, kw_only=True)
class Asking:
    """Part of such a script's reply."""

    now: int = 0
    questions: list[str] = field(default_factory=list)


T = TypeVar("T", bound=Asking)


@lru_cache(maxsize=64)
def due_time(due: int) -> dict[str, object]:
    """A due time in each form that a run holds it in."""
    written = time_text(due, with_fraction=True)
    stamp = written[:19].replace("-", "").replace(":", "") + "Z"
    return {"due": due, "seconds": f"{due / 1000:.6f}", "text": written, "stamp": stamp}


def for_script(plan: Plan) -> dict[str, object]:
    parts = {"next": plan.next, "missed": plan.missed, "problem": plan.problem}
    told = {name: value for name, value in parts.items() if value}
    return {"cursor": plan.cursor, **told, **(due_time(plan.due) if plan.due else {})}


def with_plans(call: Callable[[Plans], T], reply: T | None = None) -> T:
    """Repeats a call until it has no questions. `reply` is that of a first call, if one has been made."""
    plans: dict[str, Mapping[str, object]] = {}
    reply = reply or call(plans)
    while reply.questions:
        plans |= {question: for_script(answer(question, reply.now)) for question in reply.questions}
        reply = call(plans)
    return reply
