"""A click command, and a class that names its own queues and acts at each step from birth to death."""

import click
from rq import Queue, Worker

from compat.shapes import called, connect


class SiteWorker(Worker):
    def __init__(self, names=None):
        super().__init__([Queue(f"ckan:site:{name}", connection=connect()) for name in names or ["default"]])

    def register_birth(self):
        super().register_birth()
        called(f"born on {self.queue_names()}, has pid: {bool(self.pid)}")

    def execute_job(self, job, *args, **kwargs):
        called(f"before {job.id} from {job.origin}")
        super().execute_job(job, *args, **kwargs)
        called(f"after {job.id}")

    def main_work_horse(self, job, queue):
        called(f"environment for {job.id}")
        return super().main_work_horse(job, queue)

    def perform_job(self, job, *args, **kwargs):
        has_succeeded = super().perform_job(job, *args, **kwargs)
        called(f"session removed after {has_succeeded}, in a horse: {self.is_horse}")
        return has_succeeded

    def handle_exception(self, job, *exc_info):
        called(f"{job.id} raised {exc_info[1]!r}")
        return super().handle_exception(job, *exc_info)

    def register_death(self):
        super().register_death()
        called("dead")


@click.command()
@click.argument("queues", nargs=-1)
def worker(queues):
    SiteWorker(queues).work(burst=False, max_idle_time=None, with_scheduler=True)


if __name__ == "__main__":
    worker()
