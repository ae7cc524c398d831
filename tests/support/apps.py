"""Pieces of users' apps that the worker is told to load."""

from rq import Worker

from support.journal import Journal


class WrappingWorker(Worker):
    def perform_job(self, job, *args):
        Journal().write("perform_job", job.id)
        return super().perform_job(job, *args)
