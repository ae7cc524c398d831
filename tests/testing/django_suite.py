"""A Django app's tests, for Django's own runner."""

from datetime import timedelta

import django_rq
from django.contrib.auth.models import Group
from django.test import TestCase

from rq_delayed.testing import AsyncTestWorker, TestWorker


def count():
    return Group.objects.count()


async def count_async():
    return await Group.objects.acount()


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

    async def test_async(self):
        async with AsyncTestWorker(self.queue, raise_failures=True) as worker:
            assert [run.result for run in await worker.advance(minutes=2)] == [1, 1]
        assert await count_async() == 1
