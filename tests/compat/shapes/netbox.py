"""Its own `rqworker`, and a class from the settings that warms up, sweeps, and mends its registration."""

import sys

from django.db import connections
from rq import Worker, worker_registration

from compat.shapes import called, set_up_django
from support import jobs
from support.journal import Journal

warmed = []


class MendingWorker(Worker):
    def bootstrap(self, *args, **kwargs):
        called("bootstrap")
        warmed.append("urls")
        super().bootstrap(*args, **kwargs)

    def run_maintenance_tasks(self):
        super().run_maintenance_tasks()
        connections["default"].ensure_connection()
        called(f"sweep of {self.queue_names()}")
        connections.close_all()

    def heartbeat(self, *args, **kwargs):
        if Journal().is_open("flush") and not Journal().entries("mended"):
            self.connection.delete(self.key, "rq:workers")  # here, so that nothing else mends it first
        if self.key not in self.all_keys(self.connection):
            if self.connection.exists(self.key):
                worker_registration.register(self)
            else:
                self.register_birth()
            Journal().write("mended", self.name)
        super().heartbeat(*args, **kwargs)


def housekeeping():
    jobs.note(f"system job with {warmed}")


if __name__ == "__main__":
    set_up_django("high", "default", "low", WORKER_CLASS="__main__.MendingWorker")
    from django_rq import get_queue
    from django_rq.management.commands import rqworker

    class Command(rqworker.Command):
        def handle(self, *queues, **options):
            get_queue("high").enqueue("__main__.housekeeping")
            super().handle(*(queues or ("high", "default", "low")), **options | {"with_scheduler": True})

    Command().run_from_argv(sys.argv)
