"""RQ's pool, with a class that starts a scheduler's thread, and a subclass of that which doesn't fork."""

import os
import sys
import threading

from rq import Worker
from rq.exceptions import StopRequested
from rq.timeouts import JobTimeoutException
from rq.version import VERSION
from rq.worker import WorkerStatus
from rq.worker_pool import WorkerPool

from compat.shapes import called, connect


class SchedulingWorker(Worker):
    def work(self, *args, **kwargs):
        self.start_scheduling("work")
        return super().work(*args, **kwargs | {"with_scheduler": False})

    def run_maintenance_tasks(self):
        self.start_scheduling("maintenance")
        super().run_maintenance_tasks()

    def start_scheduling(self, by):
        thread = threading.Thread(target=called, args=[f"scheduler from {by}"], daemon=True)
        thread.start()
        thread.join()


class UnforkedWorker(SchedulingWorker):
    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)
        self.push_exc_handler(self.leave_after_timeout)

    def work(self, *args, **kwargs):
        return super().work(*args, **kwargs | {"max_jobs": 3})

    def execute_job(self, job, queue):
        execution = self.prepare_execution(job)
        self.perform_job(job, queue, *([] if VERSION.startswith("2.") else [execution]))
        self.set_state(WorkerStatus.IDLE)

    def leave_after_timeout(self, job, kind, error, trace):
        called(f"{job.id} raised {kind.__name__}")
        if isinstance(error, JobTimeoutException):
            raise StopRequested

    def subscribe(self):
        """RQ's worker now and then hangs as it closes its subscription."""

    def get_heartbeat_ttl(self, job, *args, **kwargs):
        return job.timeout + 60

    def kill_horse(self, sig=9):
        os.kill(os.getpid(), sig)


if __name__ == "__main__":
    worker_class = UnforkedWorker if "--no-fork" in sys.argv else SchedulingWorker
    WorkerPool(["bench:default"], connect(), num_workers=1, worker_class=worker_class).start()
