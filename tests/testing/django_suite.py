"""A Django app's tests, for Django's own runner."""

from datetime import timedelta

import django_rq
from django.contrib.auth.models import Group
from django.test import TestCase

from rq_delayed import DelayedQueue
from rq_delayed.testing import AsyncTestWorker, TestWorker


def count():
    return Group.objects.count()


async def count_async():
    return await Group.objects.acount()


def count_later():
    DelayedQueue(connection=django_rq.get_connection()).after_commit().enqueue(count)


class Jobs(TestCase):
    def setUp(self):
        Group.objects.create(name="uncommitted")
        self.queue = django_rq.get_queue()
        with self.captureOnCommitCallbacks(execute=True):
            self.queue.enqueue(count)
            self.queue.enqueue_in(timedelta(minutes=1), count_async)

    def test_blocking(self):
        with TestWorker(self.queue, raise_failures=True) as worker:
            assert [run.result for run in worker.advance(minutes=2)] == [1, 1]
        assert count() == 1

    def test_a_jobs_own_job_runs_once(self):
        queue = DelayedQueue(connection=self.queue.connection)
        with TestWorker(queue, raise_failures=True) as worker, self.captureOnCommitCallbacks(execute=True):
            worker.advance(minutes=2)
            queue.enqueue(count_later)
            assert [run.result for run in worker.run()] == [None, 1]
        assert queue.count == 0

    async def test_async(self):
        async with AsyncTestWorker(self.queue, raise_failures=True) as worker:
            assert [run.result for run in await worker.advance(minutes=2)] == [1, 1]
        assert await count_async() == 1
