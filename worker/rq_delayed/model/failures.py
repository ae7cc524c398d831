"""What kind of failure a job had, read from the text that any release of RQ stores for it."""

import hashlib
import re
from functools import lru_cache
from typing import NamedTuple

from rq_delayed_protocol.masking import without_message

UNKNOWN = "(unknown)"
NAME_CHARACTERS = 200
STOPPED = "stopped"  # the kind of a job that a person has stopped. health/failures.lua knows it too
_RQS_STOP = "Job stopped by user"
OUT_OF_RETRIES = "MaxRetriesExceeded: the job returned Retry, and has no retries left"

_FRAME = '  File "'
_GROUP_MARGIN = re.compile(r"^ *\| ", re.MULTILINE)  # of an exception group's traceback
_CALL = re.compile(r"([^\W\d][\w.<>]*)\(")
_CLASS = re.compile(r"([^\W\d][\w.<>]*)(?::|$)")
_PATH = re.compile(r"[\w.<>]{1,80}")
_WORD_WITH_DIGITS = re.compile(r"\S*\d\S*")
# These are raised wherever the job happens to be.
_PLACELESS: tuple[str, ...] = (
    "JobTimeoutException",
    "RecursionError",
    "MemoryError",
    "Interrupted",
    "KeyboardInterrupt",
)
_PLACELESS += ("JobCrashedError", "JobInterruptedError")


class Failure(NamedTuple):
    """The message is no part of its group, as it may hold anything: ids, names, addresses."""

    group: str
    function: str
    kind: str  # the exception's class
    place: str  # the function that raised it, and the line's text. Its number changes with every release
    line: str  # the class and the start of the message


def function_in(description: str) -> str | None:
    """RQ describes a job by its call, unless the producer has given a description of its own."""
    call = _CALL.match(description, 0, NAME_CHARACTERS + 1)
    return call[1] if call else None


def in_our_words(line: str) -> str:
    """RQ records a stop as an error, and a stored index may hold it as one too."""
    return STOPPED if line.startswith(_RQS_STOP) else line


def classify(function: str | None, trace: str) -> Failure:
    return _classify(function, _from_last_frame(trace))


@lru_cache(16)  # in an outage, many jobs fail alike
def _classify(function: str | None, end: str) -> Failure:
    place, line = map(_short, _last_raise(end))
    line = in_our_words(line)
    named = _CLASS.match(line)
    kind = named[1] if named else _WORD_WITH_DIGITS.sub("…", line) or UNKNOWN
    function, place = _short(function or UNKNOWN), "" if kind.endswith(_PLACELESS) else place
    group = hashlib.sha256(f"{function}\n{kind}\n{place}".encode()).hexdigest()[:10]
    return Failure(group, function, kind, place, line)


def class_and_place(function: str | None, trace: str) -> str:
    """Like `KeyError in price_of (job shop.charge)`. It is shown with no login, so it has no message."""
    place, line = _last_raise(_from_last_frame(trace))
    if not (named := _CLASS.match(line)):
        return without_message(line)
    kind, raiser = named[1], place.partition(":")[0]
    where = f" in {raiser}" if _PATH.fullmatch(raiser) and not kind.endswith(_PLACELESS) else ""
    job = f" (job {function})" if function and _PATH.fullmatch(function) else ""
    return _short(without_message(kind + where + job + line[len(kind) :]))


def _from_last_frame(trace: str) -> str:
    start = trace.rfind("\n", 0, max(0, trace.rfind(_FRAME))) + 1
    return trace[start : start + 8000]


def _last_raise(end: str) -> tuple[str, str]:
    lines = _GROUP_MARGIN.sub("", end).strip("\n").split("\n")
    line = next((line for line in lines if line[:1].strip()), "")
    if not lines[0].startswith(_FRAME):
        return "", line
    _, has_function, function = lines[0].rpartition(", in ")
    source = lines[1].strip() if len(lines) > 1 and lines[1].startswith("    ") else ""
    return ": ".join(filter(None, (has_function and function, source))), line


def _short(text: str) -> str:
    cut = text[: NAME_CHARACTERS - 1] + "…" if len(text) > NAME_CHARACTERS else text
    return cut.encode(errors="backslashreplace").decode()
