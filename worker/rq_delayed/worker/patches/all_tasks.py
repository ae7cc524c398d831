"""Shows a job only its own tasks on the event loop that jobs share.

Under RQ a job has a loop to itself, so code that cancels or awaits `asyncio.all_tasks()` means the job's.
"""

import asyncio
from functools import wraps
from typing import Any

from rq_delayed.model.attempts import current_attempt
from rq_delayed.worker.background import own_tasks


def hide_other_jobs_tasks() -> None:
    """Call it before the app is imported, which may keep a reference to the function."""
    original = asyncio.all_tasks

    @wraps(original)
    def all_tasks(loop: asyncio.AbstractEventLoop | None = None) -> "set[asyncio.Task[Any]]":
        attempt, loop = current_attempt.get(), loop or asyncio.get_running_loop()
        return own_tasks.tasks_of(attempt) if attempt and loop is own_tasks.shared_loop else original(loop)

    asyncio.all_tasks = asyncio.tasks.all_tasks = all_tasks
