"""A Flask command, and two mixins on `HerokuWorker`: one counts jobs, and one watches them for a cancel."""

import os
import signal

from flask import Flask, current_app
from rq import Queue
from rq.job import Job
from rq.timeouts import HorseMonitorTimeoutException
from rq.worker import HerokuWorker

from compat.shapes import called, connect
from support import jobs

app = Flask("dashboards")


class FlaggedJob(Job):
    @property
    def is_flagged(self):
        return self.meta.get("flagged")


class OwnQueue(Queue):
    job_class = FlaggedJob


class CountingWorker(HerokuWorker):
    def execute_job(self, job, queue):
        called(f"{current_app.name} runs {job.id} from {queue.name}")
        try:
            super().execute_job(job, queue)
        finally:
            called(f"{job.id} is {job.get_status().value}")


class WatchingWorker(HerokuWorker):
    job_class = FlaggedJob

    def monitor_work_horse(self, job, queue, *execution):
        while True:
            try:
                with self.death_penalty_class(self.job_monitoring_interval, HorseMonitorTimeoutException):
                    _, status, _ = self.wait_for_horse()
                break
            except HorseMonitorTimeoutException:
                job.refresh()
                self.maintain_heartbeats(job, *execution)
                if job.is_flagged:
                    os.kill(self.horse_pid, signal.SIGINT)
        called(f"the horse of {job.id} ended with {status}")


class OwnWorker(CountingWorker, WatchingWorker):
    queue_class = OwnQueue


def query(name):
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        jobs.sleep_in_c(name)
    except KeyboardInterrupt:
        return "cancelled by the user"


@app.cli.command()
def worker():
    OwnWorker(["default"], connection=connect(), log_job_description=False, job_monitoring_interval=1).work()
