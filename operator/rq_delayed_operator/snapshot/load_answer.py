"""Turns what a timer has answered into a `Load`, or into the reason why it is none."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from http import HTTPStatus
from itertools import accumulate, chain

from pydantic import TypeAdapter, ValidationError

from rq_delayed_operator.snapshot.load import LOAD, FailedReading, Load
from rq_delayed_protocol.limits import MAX_OBJECTS, MAX_VALUES
from rq_delayed_protocol.load import Outage

_OUTAGE = TypeAdapter(Outage)


def parse(status: int, body: bytes | bytearray, horizons: int) -> Load | FailedReading:
    if status not in (HTTPStatus.OK, HTTPStatus.SERVICE_UNAVAILABLE):
        return bad_answer(f"HTTP {status}")
    # Parsing takes time and memory for each value, and holds up every resource. Counting marks does not.
    if len(body) > MAX_OBJECTS and body.count(b"{") > MAX_OBJECTS:
        return too_large(f"it has more than {MAX_OBJECTS:,} objects")
    if len(body) > MAX_VALUES and body.count(b",") + body.count(b"[") > MAX_VALUES:
        return too_large(f"it has more than {MAX_VALUES:,} values")
    if status == HTTPStatus.SERVICE_UNAVAILABLE:
        return _outage(body)
    try:
        load = LOAD.validate_json(body)
    except ValidationError as error:
        return _invalid(error)
    if any(len(queue.due_within) != horizons for queue in load.queues.values()):
        return bad_answer("dueWithin does not match the horizons asked for")
    return load


def joined(loads: Sequence[Load]) -> Load | FailedReading:
    """One load from the answers for successive horizons."""
    first = loads[0]
    if len(loads) == 1:
        return first
    if any(load.queues.keys() != first.queues.keys() for load in loads):
        return bad_answer("the timers disagree on the queues, as they may while they are replaced")
    queues = {}
    for name, queue in first.queues.items():
        counts = chain.from_iterable(load.queues[name].due_within for load in loads)
        # Jobs that were promoted between two requests are missing from the later one.
        queues[name] = replace(queue, due_within=list(accumulate(counts, max)))
    return replace(first, queues=queues)


def bad_answer(cause: str) -> FailedReading:
    return FailedReading("BadAnswer", f"The timer's answer is not a load report: {cause}")


def too_large(cause: str) -> FailedReading:
    return FailedReading("LoadTooLarge", f"The timer's answer is past what the operator reads: {cause}")


def _outage(body: bytes | bytearray) -> FailedReading:
    with suppress(ValidationError):
        outage = _OUTAGE.validate_json(body)
        message = outage.error if outage.is_readable else f"The timer can't read Redis: {outage.error}"
        return FailedReading("RedisUnavailable", message)
    return bad_answer("HTTP 503")


def _invalid(error: ValidationError) -> FailedReading:
    first = error.errors(include_url=False, include_input=False)[0]
    place = ".".join(str(part)[:60] for part in first["loc"])
    if unit := {"too_long": "entries", "string_too_long": "characters"}.get(first["type"]):
        return too_large(f"{place} has more than {first['ctx']['max_length']:,} {unit}")
    return bad_answer(f"{place} {first['msg']}".strip())
