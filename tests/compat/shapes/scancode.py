"""django-rq's command, a worker class that reconciles in its maintenance, and a queue class's lock."""

from django.core.management import execute_from_command_line
from django.db import connection
from rq import Queue, Worker

from compat.shapes import called, set_up_django


class SyncingWorker(Worker):
    def run_maintenance_tasks(self):
        super().run_maintenance_tasks()
        called(f"synced, with {self.queues[0].failed_job_registry.get_job_ids()} failed")

    def execute_job(self, job, queue):
        connection.close()
        called(f"connection closed for {job.id}")
        super().execute_job(job, queue)


class BrieflyLockedQueue(Queue):
    def acquire_maintenance_lock(self):
        called("locked")
        return bool(self.connection.set(self.registry_cleaning_key, 1, nx=True, ex=59))


if __name__ == "__main__":
    set_up_django("default")
    execute_from_command_line()
