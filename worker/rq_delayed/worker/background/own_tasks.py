"""Shows a job only its own tasks on the event loop that jobs share.

Under RQ a job has a loop to itself, so code that cancels or awaits `asyncio.all_tasks()` means the job's.
"""

import asyncio
import gc
import sys
from contextvars import Context
from functools import wraps
from typing import Any

from rq_delayed.model.attempts import Attempt, current_attempt

_all_tasks = asyncio.all_tasks

shared_loop: asyncio.AbstractEventLoop | None = None  # set by a job process that has one


def hide_other_jobs_tasks() -> None:
    """Call it before the app is imported, which may keep a reference to the function."""

    @wraps(_all_tasks)
    def all_tasks(loop: asyncio.AbstractEventLoop | None = None) -> "set[asyncio.Task[Any]]":
        attempt, loop = current_attempt.get(), loop or asyncio.get_running_loop()
        return _tasks_of(attempt) if attempt and loop is shared_loop else _all_tasks(loop)

    asyncio.all_tasks = asyncio.tasks.all_tasks = all_tasks


def has_other_tasks(attempt: Attempt) -> bool:
    """Other than the caller's."""
    if not shared_loop:
        return False
    caller = asyncio.current_task() if asyncio._get_running_loop() else None
    return bool(_tasks_of(attempt) - {caller})


def _tasks_of(attempt: Attempt) -> "set[asyncio.Task[Any]]":
    return {task for task in _all_tasks(shared_loop) if _variables_of(task).get(current_attempt) is attempt}


def _variables_of(task: "asyncio.Task[Any]") -> Context:
    if sys.version_info >= (3, 12):
        return task.get_context()
    return next((held for held in gc.get_referents(task) if isinstance(held, Context)), Context())
