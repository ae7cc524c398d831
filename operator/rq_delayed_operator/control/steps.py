"""Confines whatever a step of a pass raises to that step."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import aiohttp

from rq_delayed_operator.control.api import ApiError
from rq_delayed_operator.control.setbacks import Setbacks
from rq_delayed_operator.reasons import Problem

log = logging.getLogger(__name__)


class Gone(Exception):
    """The resource has been deleted, or replaced by another of the same name."""


class Obstructed(Exception):
    """A step can't be taken now, for a cause that it has found out itself."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem


@dataclass
class Steps:
    label: str
    setbacks: Setbacks = field(default_factory=Setbacks)
    errors: int = 0

    @contextmanager
    def confine(self, step: str) -> Iterator[None]:
        began = time.monotonic()
        try:
            yield
        except Gone:
            raise
        except Exception as error:
            now = time.monotonic()
            # While the API server is away every step hangs, and none should be slow to come back for that.
            took = now - began if isinstance(error, ApiError) else 0
            self.setbacks.note_failure(step, problem_of(step, error), now, took=took)
            self._record(step, error)
        else:
            self.setbacks.note_success(step)

    def _record(self, step: str, error: Exception) -> None:
        # The status tells of a refusal, and a conflict with another writer is routine.
        if isinstance(error, Obstructed) or (
            isinstance(error, ApiError) and (error.is_stale or error.is_refusal)
        ):
            log.debug("%s: %s will be repeated: %r", self.label, step, error)
            return
        self.errors += 1
        is_bug = not isinstance(error, ApiError | aiohttp.ClientError | TimeoutError)
        log.warning("%s: %s failed and will be repeated: %r", self.label, step, error, exc_info=is_bug)


def problem_of(step: str, error: Exception) -> Problem:
    if isinstance(error, Obstructed):
        return error.problem
    if isinstance(error, ApiError) and error.is_refusal:
        return Problem("Rejected", f"{step} was rejected: {error}")
    cause = (
        str(error) if isinstance(error, ApiError) else f"{type(error).__name__}: {error}".removesuffix(": ")
    )
    return Problem("ReconcileFailed", f"{step} keeps failing: {cause}")
