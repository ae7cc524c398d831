"""Pieces of users' apps that the worker is told to load."""

from contextlib import contextmanager

from rq import Queue, Worker, get_current_job
from rq.job import Job

from support.journal import Journal


class WrappingWorker(Worker):
    def perform_job(self, job, *args):
        Journal().write("perform_job", job.id)
        return super().perform_job(job, *args)


class InspectingWorker(Worker):
    """Reads what `rq worker` passes to a worker class."""

    def __init__(self, queues, **options):
        names = [queue.name for queue in queues]
        Journal().write("worker", type(self).__name__, queues=names, worker_ttl=options["worker_ttl"])
        super().__init__(queues, **options)


class ForkingWorker(Worker):
    def fork_work_horse(self, job, queue):
        raise NotImplementedError

    def handle_payload(self, message):
        raise NotImplementedError


class ForgetfulWorker(Worker):
    def perform_job(self, job, *args):
        return True


class WrappingJob(Job):
    def perform(self):
        Journal().write("job class", self.id)
        return super().perform()


class ExecutingJob(Job):
    def _execute(self):
        return ["wrapped", super()._execute()]


class NotingQueue(Queue):
    DEFAULT_TIMEOUT = 700

    def enqueue_dependents(self, job, *args, **kwargs):
        if job.dependent_ids:
            Journal().write("queue class", job.id)
        return super().enqueue_dependents(job, *args, **kwargs)


def handle_and_pass_on(job, kind, error, trace):
    Journal().write("first handler", job.id, kind=kind.__name__)


def handle_and_stop(job, kind, error, trace):
    Journal().write("second handler", job.id)
    return False


def never_reached(job, kind, error, trace):
    Journal().write("third handler", job.id)


def start_up():
    Journal().write("preload", "start_up")


@contextmanager
def transaction():
    journal, job = Journal(), get_current_job()
    journal.write("begin", job.id)
    try:
        yield
    except BaseException:
        journal.write("rollback", job.id)
        raise
    if job.meta.get("conflicts"):
        raise RuntimeError("could not commit")
    journal.write("commit", job.id, status=job.connection.hget(job.key, "status").decode())
