"""Tells a job that this worker can't import from one whose own code has raised, whatever the error's type."""

import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from redis import Redis, RedisError
from rq.exceptions import DeserializationError
from rq.job import Job
from rq.timeouts import BaseTimeoutException

from rq_delayed.model import keys
from rq_delayed.model.attempts import Attempt
from rq_delayed.model.claims import Claim
from rq_delayed.model.text import text
from rq_delayed.rq_adapter.jobs import import_function
from rq_delayed.store.versions.records import note_imported

Call = tuple[str, Any, Any, dict[str, Any]]  # the function's name, its instance, args and kwargs

_CALLBACK_FIELDS = (b"success_callback_name", b"failure_callback_name", b"stopped_callback_name")


def resolve(call: Call) -> Callable[..., Any]:
    name, instance, _, _ = call
    function: Callable[..., Any] = getattr(instance, name) if instance else import_function(name)
    return function


class CodeCheck:
    """Imports what a job needs before its function starts, since afterwards it is too late to go back."""

    def __init__(self, app_redis: Redis) -> None:
        self._redis = app_redis
        self._callbacks: set[bytes | None] = {None, b""}  # those that are known to be here

    def is_due(self, claim: Claim) -> bool:
        fields = claim.fields
        return keys.MISSING_CODE_FIELD in fields or (
            keys.WAIT_UNTIL_FIELD in fields
            and not self._callbacks.issuperset(map(fields.get, _CALLBACK_FIELDS))
        )

    def run(self, attempt: Attempt, call: Call) -> None:
        claim = attempt.claim
        resolve(call)
        try:
            for path in {claim.fields.get(field) for field in _CALLBACK_FIELDS} - self._callbacks:
                resolve((text(path or b""), None, (), {}))
                self._callbacks.add(path)
        except Exception as error:
            if keys.WAIT_UNTIL_FIELD in claim.fields or isinstance(error, BaseTimeoutException):
                raise
            attempt.hosted.lacks_code = True  # it has waited in vain, and runs as it would under RQ
            return
        if keys.MISSING_CODE_FIELD in claim.fields:
            # A trial should not have to wait for a long job's end. If this fails, the commit says the same.
            with suppress(RedisError):
                note_imported(self._redis, claim.execution)


def cause_of_lack(job: Job, error: BaseException) -> BaseException | None:
    """The import's own error, if `error` arose while the job's function or arguments were being loaded."""
    if not _arose_in_loading(job, error):
        return None
    if isinstance(error, DeserializationError) and error.__cause__:
        error = error.__cause__
        frames = traceback.walk_tb(error.__traceback__)
        in_import = any(frame.f_code.co_name == "<module>" for frame, _ in frames)
        if not (in_import or isinstance(error, ImportError | AttributeError | SyntaxError)):
            return None  # damaged data, which no other worker could read
    is_the_codes = isinstance(error, Exception | SystemExit) and not isinstance(error, BaseTimeoutException)
    return error if is_the_codes else None


def _arose_in_loading(job: Job, error: BaseException) -> bool:
    return any(
        frame.f_code is resolve.__code__
        or (frame.f_code.co_name in ("func", "_deserialize_data") and frame.f_locals.get("self") is job)
        for frame, _ in traceback.walk_tb(error.__traceback__)
    )
