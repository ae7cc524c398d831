"""Worker classes that override what RQ's main loop calls."""

import os
import signal
import threading
import time

from rq import SimpleWorker, Worker
from rq.exceptions import StopRequested

from support.journal import Journal
from support.waiting import wait_for


def misbehave(worker, how):
    match how:
        case "raises":
            raise ValueError("the override is broken")
        case "hangs":
            time.sleep(3600)
        case "exits":
            os._exit(3)
        case "calls sys.exit":
            raise SystemExit(3)
        case "kills":
            worker.kill_horse()
        case "raises StopRequested":
            raise StopRequested
        case "sets _stop_requested":
            worker._stop_requested = True
        case "calls request_stop":
            worker.request_stop(signal.SIGTERM, None)
        case "signals itself":
            os.kill(os.getpid(), signal.SIGTERM)


class AroundJobs:
    """A job's id says what the override does: `before-raises`, `after-hangs`, `skips` and so on."""

    def execute_job(self, job, queue):
        when, _, how = job.id.partition("-")
        how = job.meta.get("how", how)
        Journal().write("before", job.id)
        if when == "before":
            misbehave(self, how)
        if when == "requeues" and len(Journal().entries("before", job.id)) == 1:
            queue.enqueue_job(job)
            return
        for _ in range({"skips": 0, "twice": 2}.get(when, 1)):
            super().execute_job(job, queue)
        Journal().write("after", job.id, status=job.get_status())
        if when == "after":
            misbehave(self, how)


class Forking(AroundJobs, Worker):
    def main_work_horse(self, job, queue):
        Journal().write("horse", job.id)
        if job.id == "horse-raises":
            raise ValueError("the override is broken")
        if job.id == "horse-exits":
            os._exit(3)
        if job.id == "horse-performs":
            self.perform_job(job, queue, *([self.execution] if hasattr(self, "executions") else []))
            os._exit(0)
        super().main_work_horse(job, queue)
        Journal().write("unreachable", job.id)


class Simple(AroundJobs, SimpleWorker):
    pass


class ByName(Worker):
    """Calls RQ's methods with no `super()`."""

    def execute_job(self, job, queue):
        Worker.execute_job(self, job, queue)
        Journal().write("after", job.id, status=job.get_status())

    def main_work_horse(self, job, queue):
        Worker.main_work_horse(self, job, queue)


class Unforked(Worker):
    def fork_work_horse(self, job, queue):
        raise NotImplementedError


class Restored(Unforked, ByName):
    fork_work_horse = Worker.fork_work_horse


class Monitoring(Worker):
    def maintain_heartbeats(self, job, *args):
        super().maintain_heartbeats(job, *args)
        Journal().write("monitored", job.id)
        if job.id == "doomed":
            self.kill_horse()

    def handle_work_horse_killed(self, job, *details):
        Journal().write("killed", job.id)


class Lasting(Worker):
    """The method that the variable METHOD names does what HOW says, once the test has opened its gate."""

    def _called(self, method):
        Journal().write(
            "call", method, worker=self.name, is_listed=self.key in self.all_keys(self.connection)
        )
        if method == os.environ.get("METHOD") and Journal().is_open(method):
            Journal().write("misbehaves", method)
            misbehave(self, os.environ["HOW"])

    def bootstrap(self, *args):
        Journal().write("call", "bootstrap")
        super().bootstrap(*args)

    def register_birth(self):
        super().register_birth()
        self._called("register_birth")
        threading.Thread(target=self._own_thread, daemon=True).start()

    def _own_thread(self):
        wait_for(lambda: Journal().is_open("thread"))
        Journal().write("thread", self.name)

    def run_maintenance_tasks(self):
        super().run_maintenance_tasks()
        self._called("run_maintenance_tasks")

    def heartbeat(self, *args, **kwargs):
        super().heartbeat(*args, **kwargs)
        self._called("heartbeat")

    def handle_warm_shutdown_request(self):
        Journal().write("call", "handle_warm_shutdown_request")
        super().handle_warm_shutdown_request()

    def register_death(self):
        super().register_death()
        self._called("register_death")
