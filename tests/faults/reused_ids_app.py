from datetime import timedelta

from rq import Queue, get_current_job

from support import jobs
from support.journal import Journal

# Not in the job's description, so that only a logged error holds it.
ERROR = "the printer is on fire"


def take_turns(first_fails):
    """Its first run waits at the gate "old", and any later one at "new"."""
    name = "new" if Journal().entries("start", "old") else "old"
    jobs.gated(name)
    if first_fails and name == "old":
        raise ValueError(ERROR)
    return name


def book_next_run(fails):
    job = get_current_job()
    queue = Queue(job.origin, connection=job.connection)
    queue.enqueue_in(timedelta(hours=1), jobs.note, "next", job_id=job.id)
    if fails:
        raise ValueError(ERROR)


def save_itself(name):
    get_current_job().save()
    return jobs.gated(name)


def fail_once_then_wait(name):
    jobs.fail_once(f"{name} fails")
    return jobs.gated(name)


def wait_and_raise(job, connection, result):
    jobs.gated("callback")
    raise ValueError(ERROR)


def book_next_run_and_save():
    book_next_run(fails=False)
    get_current_job().save()


def wait_and_save(name):
    jobs.gated(name)
    get_current_job().save()
