"""Pieces of users' apps that the worker is told to load."""

import sys
from contextlib import contextmanager

from rq import Queue, Worker, get_current_job
from rq.job import Job

from support.journal import Journal
from support.waiting import wait_for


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


class HorseWorker(Worker):
    def main_work_horse(self, job, queue):
        super().main_work_horse(job, queue)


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


class StampingJob(Job):
    """Overrides how a job is stored."""

    def save(self, pipeline=None, **options):
        super().save(pipeline=pipeline, **options)
        (self.connection if pipeline is None else pipeline).hset(self.key, "stamp", self._status.value)


class AfterwardsWorker(Worker):
    def handle_job_success(self, job, *args, **kwargs):
        super().handle_job_success(job, *args, **kwargs)
        Journal().write("afterwards", job.id, status=job.get_status(), value=job.return_value())

    def handle_job_failure(self, job, *args, **kwargs):
        super().handle_job_failure(job, *args, **kwargs)
        Journal().write("afterwards", job.id, status=job.get_status(), value=None)


class SlowlyCleaningWorker(Worker):
    def clean_registries(self):
        Journal().write("cleaning", "begins")
        wait_for(lambda: Journal().is_open("cleaning"))
        super().clean_registries()
        Journal().write("cleaning", "ends")


def rqs_attributes():
    classes = [
        cls
        for module in RQ_MODULES
        for cls in vars(module).values()
        if isinstance(cls, type) and cls.__module__.startswith("rq.")
    ]
    return {
        f"{cls.__name__}.{name}": value
        for cls in classes
        for name, value in vars(cls).items()
        if name[:2] != "__"
    }


def replaced_in_rq():
    return sorted(name for name, value in rqs_attributes().items() if value is not AS_IMPORTED.get(name))


RQ_MODULES = [module for name, module in sys.modules.items() if name.partition(".")[0] == "rq"]
AS_IMPORTED = rqs_attributes()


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
