"""What a turn asks about an attempt, and what it hears back. lib/commit.lua is the other side."""

from enum import StrEnum
from itertools import chain
from typing import Any

from rq_delayed.outcomes import Outcome, Result, ResultType
from rq_delayed.store.claims import Claim

Request = dict[str, Any]


class Answer(StrEnum):
    OWNED = "owned"  # to a question
    RECORDED = "recorded"
    SUPERSEDED = "superseded"  # the job's id was enqueued anew
    DISOWNED = "disowned"  # the job was canceled or deleted, or the lease has lapsed
    REJECTED = "rejected"  # a key that the outcome needs is of the wrong type
    UNSTAGED = "unstaged"  # its large values are no longer there
    UNKNOWN = "unknown"  # the lease doesn't hold it, perhaps because an earlier turn has recorded it


def ownership_request(claim: Claim) -> Request:
    return {"execution": claim.execution}


def commit_request(claim: Claim, outcome: Outcome) -> Request:
    """Leaves out what is not set: in Lua, JSON's null is true."""
    request: Request = {
        "execution": claim.execution,
        "kind": outcome.kind,
        "seconds": round(outcome.ended - claim.started, 6),
        "fields": [*chain.from_iterable(outcome.fields.items())],
    }
    if outcome.keep is not None:
        request["keep"] = outcome.keep
    if result := outcome.result:
        request["result"] = result_entry(claim, outcome, result)
        if result.keep is not None:
            request["keep_result"] = result.keep
    if outcome.delay:
        request["delay"] = outcome.delay
    if outcome.at_front:
        request["at_front"] = True
    if outcome.is_last_resort:
        request["is_last_resort"] = True
    if outcome.commands:
        request["commands"] = outcome.commands
    return request


def result_entry(claim: Claim, outcome: Outcome, result: Result) -> list[Any]:
    """The stream entry's fields and values, but for the worker's name and the execution's id."""
    times = ("execution_started_at", f"{claim.started:.6f}", "execution_ended_at", f"{outcome.ended:.6f}")
    entry: list[Any] = ["type", result.type.value, *times]
    if result.payload is not None:
        entry += ("exc_string" if result.type is ResultType.FAILED else "return_value", result.payload)
    return entry
