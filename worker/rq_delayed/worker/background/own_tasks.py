"""Finds an attempt's own tasks on the event loop that jobs share."""

import asyncio
import gc
import sys
from contextvars import Context
from typing import Any

from rq_delayed.model.attempts import Attempt, current_attempt

_all_tasks = asyncio.all_tasks  # now, before it is patched

shared_loop: asyncio.AbstractEventLoop | None = None  # set by a job process that has one


def has_other_tasks(attempt: Attempt) -> bool:
    """Other than the caller's."""
    if not shared_loop:
        return False
    caller = asyncio.current_task() if asyncio._get_running_loop() else None
    return bool(tasks_of(attempt) - {caller})


def tasks_of(attempt: Attempt) -> "set[asyncio.Task[Any]]":
    return {task for task in _all_tasks(shared_loop) if _variables_of(task).get(current_attempt) is attempt}


def _variables_of(task: "asyncio.Task[Any]") -> Context:
    if sys.version_info >= (3, 12):
        return task.get_context()
    return next((held for held in gc.get_referents(task) if isinstance(held, Context)), Context())
