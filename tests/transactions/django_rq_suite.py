"""Our queue class under django-rq. test_transactions.py runs this, with a Redis and a PostgreSQL."""

import asyncio
import os
import subprocess
import sys
from contextlib import suppress
from datetime import timedelta

import django
import django_rq
import pytest
import redis
from django.conf import settings
from django.core.asgi import get_asgi_application
from django.db import transaction
from django.http import HttpResponse
from django.test import Client, override_settings
from django.urls import path
from rq import Retry

import rq_delayed.django
from rq_delayed import DelayedQueue, current_batch
from support import jobs

django.setup()
REDIS, HOUR = redis.Redis.from_url(os.environ["RQ_REDIS_URL"]), timedelta(hours=1)


class Audited(DelayedQueue):
    def enqueue_job(self, job, **options):
        REDIS.incr("audited")
        return super().enqueue_job(job, **options)


class Mixed(DelayedQueue, django_rq.queues.DjangoRQ):
    pass


def add_member():
    with transaction.atomic():
        member = current_batch().enqueue(jobs.current_id)
        return member.timeout, REDIS.exists(member.key)


def stored():
    return len(REDIS.keys("rq:job:*"))


def add_three():
    queue = django_rq.get_queue()
    decorated = django_rq.job("default")(jobs.identity)
    return [queue.enqueue(jobs.note), queue.enqueue_in(HOUR, jobs.note), decorated.delay(1)]


def view(request, ending):
    first, *_ = add_three()
    with suppress(ZeroDivisionError), transaction.atomic():
        django_rq.get_queue().after_commit().enqueue(jobs.note, depends_on=first)
        add_three()
        raise ZeroDivisionError
    return HttpResponse(stored() if ending == "well" else 1 / 0)


urlpatterns = [path("<ending>", view)]


def with_rq(**more):
    return override_settings(RQ=settings.RQ | more)


@pytest.fixture(autouse=True)
def _empty():
    REDIS.flushall()


@pytest.mark.parametrize("queue_class", [rq_delayed.django.Queue, "rq_delayed.DelayedQueue", Audited, Mixed])
def test_every_method_waits_for_the_commit_and_follows_the_settings(queue_class):
    with with_rq(QUEUE_CLASS=queue_class):
        with suppress(ZeroDivisionError), transaction.atomic():
            add_three()
            raise ZeroDivisionError
        with transaction.atomic():
            made = add_three()
            with django_rq.get_queue().batch() as batch:
                made.append(batch.on("slow").enqueue(jobs.note))
            django_rq.get_queue().set_schedule("hourly", jobs.note, every=HOUR)
            assert REDIS.keys("rq:*") == []
        queue, _ = django_rq.queues.get_queues("default", "slow")
    made = [*queue.job_class.fetch_many([job.id for job in made], REDIS), queue.get_schedule("hourly").job]
    assert [(job.timeout, job.result_ttl) for job in made] == [*[(777, 55)] * 3, (7200, 66), (777, 55)]
    assert (stored(), REDIS.get("audited")) == (4, b"5" if queue_class is Audited else None)


def test_in_the_mode_auto_nothing_waits_unless_it_is_asked_to():
    with with_rq(COMMIT_MODE="auto"), transaction.atomic():
        add_three()
        django_rq.get_queue().after_commit().enqueue(jobs.note)
        assert stored() == 3
    assert stored() == 4


def test_in_the_mode_request_finished_jobs_wait_for_a_good_end_if_there_is_a_request():
    client = Client(raise_request_exception=False, SERVER_NAME="127.0.0.1")
    with with_rq(COMMIT_MODE="request_finished"):
        assert (client.get("/badly").status_code, stored()) == (500, 0)
        assert (client.get("/well").content, stored()) == (b"0", 3)
        add_three()
    assert stored() == 6


def test_that_mode_holds_under_asgi_too():
    async def get(path):
        incoming, outgoing = asyncio.Queue(), asyncio.Queue()
        incoming.put_nowait({"type": "http.request"})
        scope = {"type": "http", "method": "GET", "path": path, "headers": [(b"host", b"127.0.0.1")]}
        await get_asgi_application()(scope, incoming.get, outgoing.put)
        return [outgoing.get_nowait()["status"], outgoing.get_nowait()["body"]]

    with with_rq(COMMIT_MODE="request_finished"):
        assert (asyncio.run(get("/badly"))[0], stored()) == (500, 0)
        assert (asyncio.run(get("/well")), stored()) == ([200, b"0"], 3)


def test_the_members_that_a_job_adds_follow_the_settings():
    with django_rq.get_queue().batch() as batch:
        job = batch.enqueue("transactions.django_rq_suite.add_member")
    subprocess.run(
        [sys.executable, "-m", "rq_delayed", "worker", "--app", "-m django rqworker --burst"], check=True
    )
    assert job.return_value() == (777, 0)


def test_a_call_with_a_pipeline_is_stored_when_that_is_sent():
    with transaction.atomic(), REDIS.pipeline() as pipeline:
        django_rq.get_queue().enqueue(jobs.note, pipeline=pipeline)
        pipeline.execute()
        assert stored() == 1
        held = django_rq.get_queue().enqueue(jobs.note)
        with pytest.raises(ValueError, match="with no pipeline"):
            django_rq.get_queue().enqueue(jobs.note, depends_on=held, pipeline=pipeline)


def test_a_queue_that_is_made_by_hand_has_the_default_timeout_of_its_name():
    made = [
        rq_delayed.django.Queue(name, connection=REDIS).enqueue(jobs.note) for name in ("slow", "unknown")
    ]
    assert [job.timeout for job in made] == [7200, 180]


@pytest.mark.parametrize("worker", ["rq", "ours"])
def test_a_worker_with_this_class_retries_and_releases_dependents(worker):
    queue = django_rq.get_queue()
    parent = queue.enqueue(jobs.fail_once, worker, retry=Retry(1))
    child = queue.enqueue(jobs.identity, 7, depends_on=parent)
    command = "-m django rqworker default --burst"
    ours = ["-m", "rq_delayed", "worker", "--app", command]
    with subprocess.Popen([sys.executable, *(ours if worker == "ours" else command.split())]) as process:
        try:
            assert queue.result(child, 60) == 7
        finally:
            process.kill()  # RQ's can take a minute to sign off
