import asyncio

from rq import get_current_job

from rq_delayed import Snooze, checkpoint, last_checkpoint
from support.journal import Journal


def start(name):
    """Returns how often it has started before."""
    journal = Journal()
    journal.write("start", name, claimed=get_current_job().started_at.timestamp())
    return len(journal.entries("start", name)) - 1


def stamp(name):
    Journal().write("start", name, claimed=get_current_job().started_at.timestamp())


def snooze_once(name, seconds, hold=None):
    try:
        if not start(name):
            checkpoint("halfway")
            raise Snooze(seconds, hold)
    except Exception:
        return "swallowed"
    return last_checkpoint(default=None)


async def snooze_in_a_task_group(name, seconds):
    async def task():
        snooze_once(name, seconds)

    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(task())
    return last_checkpoint(default=None)


def note_failure(job, *_):
    Journal().write("failure", job.id)


def snooze_in_callback(*_):
    raise Snooze(1)
