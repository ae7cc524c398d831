"""What a round trip asks about an attempt, and what it hears back. commit.lua is the other side."""

import time
from enum import StrEnum
from functools import lru_cache
from itertools import chain
from typing import Any

from rq_delayed.model import keys
from rq_delayed.model.calls import function_of
from rq_delayed.model.claims import Claim
from rq_delayed.model.failures import NAME_CHARACTERS, OUT_OF_RETRIES, class_and_place, classify
from rq_delayed.model.outcomes import Kind, Outcome, Result, ResultType

Request = dict[str, Any]

# Of the traceback of an attempt that is retried. history.lua keeps the last few.
RETRIED_TRACE_BYTES = 3000
_TYPES = {each: str(each) for each in ResultType}


class Answer(StrEnum):
    OWNED = "owned"  # to a question
    RECORDED = "recorded"
    SUPERSEDED = "superseded"  # the job's id was enqueued anew
    DISOWNED = "disowned"  # the job was canceled or deleted, or the lease has lapsed
    REJECTED = "rejected"  # a key that the outcome needs is of the wrong type
    UNSTAGED = "unstaged"  # its large values are no longer there
    UNKNOWN = "unknown"  # the lease doesn't hold it, perhaps because an earlier round trip has recorded it


def ownership_request(claim: Claim) -> Request:
    return {"execution": claim.execution}


def commit_request(claim: Claim, outcome: Outcome) -> Request:
    """Leaves out what is not set: in Lua, JSON's null is true."""
    ended, fields = f"{outcome.ended:.6f}", claim.fields
    request: Request = {
        "execution": claim.execution,
        "kind": outcome.kind,
        "microseconds": int((outcome.ended - claim.started) * 1e6 + 0.5),  # far quicker to write than a float
        "ended_at": f"{_second_as_text(ended[:-7])}{ended[-7:]}Z",
    }
    if outcome.fields:
        request["fields"] = [*chain.from_iterable(outcome.fields.items())]
    if outcome.keep is not None:
        request["keep"] = outcome.keep
    if result := outcome.result:
        request["result"] = _entry(result, _exactly(claim.started), ended)
        if result.keep is not None:
            request["keep_result"] = result.keep
    if outcome.delay:
        request["delay"] = outcome.delay
    if outcome.at_front:
        request["at_front"] = True
    if outcome.hold:
        request["hold"] = outcome.hold
    if outcome.error is not None:
        request["error"] = class_and_place(function_of(claim), outcome.error)
    if outcome.lacks_code:
        request["lacks_code"] = True
        if outcome.kind is Kind.MISSING_CODE:
            request |= {"claimed": _exactly(claim.started), "wait_until": claim.fields[keys.WAIT_UNTIL_FIELD]}
    if claim.termination:
        request["was_terminated"] = True
    if outcome.is_last_resort:
        request["is_last_resort"] = True
    if keys.HAS_FEATURES_FIELD in fields:
        request["has_features"] = True
    if fields.get(b"dependency_id"):
        request["has_parents"] = True
    if keys.STAMP_FIELD in fields:
        request["has_progress"] = True
        if checkpoint := claim.fields.get(keys.CHECKPOINT_FIELD):
            request["checkpoint"] = checkpoint
    if run := fields.get(keys.SCHEDULE_FIELD):
        request["schedule"] = run.partition(b" ")[2]
    if batch := fields.get(keys.BATCH_FIELD):
        request["batch"] = batch.partition(b" ")[2].decode()
    if outcome.commands:
        request["commands"] = outcome.commands
    if outcome.kind is not Kind.FINISHED:
        request |= _for_triage(claim, outcome)
    function = claim.function
    if type(function) is str and not fields.get(b"description", b"").startswith(_start_of_call(function)):
        stored = function[:NAME_CHARACTERS].encode(errors="backslashreplace")
        request["func"] = b"%s %s" % (claim.fields.get(b"created_at", b""), stored)
    return request


def _for_triage(claim: Claim, outcome: Outcome) -> Request:
    function = function_of(claim)
    if outcome.kind in (Kind.FAILED, Kind.STOPPED):
        return {"failure": classify(function, outcome.trace or OUT_OF_RETRIES)}
    if outcome.kind not in (Kind.RETRIED, Kind.SNOOZED) or outcome.result:
        return {}
    attempt = {"outcome": outcome.kind, "started": _exactly(claim.started)}
    if outcome.trace:
        end = outcome.trace[-RETRIED_TRACE_BYTES:].encode(errors="backslashreplace")[-RETRIED_TRACE_BYTES:]
        trace = end.decode(errors="ignore")
        attempt["trace"] = trace if trace == outcome.trace else f"…{trace}"
        failure = classify(function, outcome.trace)  # which counts if the job's id has been used again
        return {"attempt": attempt | {"error": failure.line}, "failure": failure}
    return {"attempt": attempt}


def _entry(result: Result, started: str, ended: str) -> tuple[object, ...]:
    head = (_TYPES[result.type], started, ended)
    if result.payload is None:
        return head
    return *head, "exc_string" if result.type is ResultType.FAILED else "return_value", result.payload


@lru_cache(8)
def _second_as_text(second: str) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(int(second)))


@lru_cache(256)
def _start_of_call(function: str) -> bytes:
    return f"{function}(".encode(errors="backslashreplace")


@lru_cache(8)  # the jobs of one batch start at one time
def _exactly(seconds: float) -> str:
    return f"{seconds:.6f}"
