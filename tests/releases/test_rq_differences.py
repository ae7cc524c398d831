"""What differs between the versions of rq, outside the worker's rules. `make test-rq` runs this on each."""

import asyncio
import html
import json
import re
from datetime import UTC, datetime, timedelta

import pytest
import rq

from console.visiting import start_console
from rq_delayed import AsyncDelayedQueue, DelayedQueue, DuplicateJobError, JobFailedError
from rq_delayed.logs.outages import Trouble
from rq_delayed.rq_adapter.versions import RQ_VERSION
from rq_delayed.store.jobs.promotion import promote
from rq_delayed.store.session import Session
from support import jobs
from support.jobs import ODD_ID

HOUR = timedelta(hours=1)


def in_a_batch(queue, *call, **options):
    with queue.batch() as batch:
        return batch.enqueue(*call, **options)


def on_a_loop(queue, *call, **options):
    async def add():
        return await AsyncDelayedQueue(connection=queue.connection).enqueue(*call, **options)

    return asyncio.run(add())


WAYS_TO_ADD = {
    "enqueue": lambda queue, *call, **options: queue.enqueue(*call, **options),
    "enqueue_in": lambda queue, *call, **options: queue.enqueue_in(HOUR, *call, **options),
    "enqueue_at": lambda queue, *call, **options: queue.enqueue_at(datetime.now(UTC), *call, **options),
    "with_key": lambda queue, *call, **options: queue.with_key("k").enqueue(*call, **options),
    "batch": in_a_batch,
    "async": on_a_loop,
}


def test_unique_works_in_every_way_of_adding_a_job(rig, queue):
    at_once = DelayedQueue(connection=rig.redis, is_async=False)
    ways = WAYS_TO_ADD | {
        "enqueue_call": lambda queue, *call, **options: queue.enqueue_call(*call, **options),
        "not async": lambda _, *call, **options: at_once.enqueue(*call, **options),
    }
    for number, add in enumerate(ways.values()):
        job = add(queue, "os.getpid", job_id=f"once{number}", unique=True)
        assert (job.id, job.kwargs) == (f"once{number}", {})
        with pytest.raises(DuplicateJobError):
            add(queue, "os.getcwd", job_id=job.id, unique=True)
        assert queue.fetch_job(job.id).func_name == "os.getpid"
        assert add(queue, "os.getpid", unique=False).kwargs == {}
        with pytest.raises(ValueError, match="job_id"):
            add(queue, "os.getpid", unique=True)
    with pytest.raises(ValueError, match="depend"):
        queue.enqueue("os.getpid", job_id="child", unique=True, depends_on="once0")
    assert DuplicateJobError is getattr(rq.exceptions, "DuplicateJobError", DuplicateJobError)


@pytest.mark.parametrize(("option", "its_class"), [("webhooks", "Webhook"), ("rate_limit", "RateLimit")])
def test_an_option_is_taken_or_refused_and_never_reaches_the_function(rig, queue, option, its_class):
    debounce = {"debounce": lambda queue, *call, **options: queue.debounce("name", HOUR, *call, **options)}
    for add in (WAYS_TO_ADD | debounce).values():
        if hasattr(rq, its_class):
            assert add(queue, "os.getpid", **{option: None}).kwargs == {}
            continue
        with pytest.raises(TypeError, match=rf"{option} needs rq [\d.]+ or later, and rq {rq.VERSION} is"):
            add(queue, "os.getpid", **{option: None})
        assert not rig.redis.keys("rq:job:*")
    assert queue.enqueue("builtins.dict", kwargs={option: 1}).kwargs == {option: 1}


def test_rqs_cleaning_spares_a_deferred_job_whose_ttl_has_not_started(queue):
    job = queue.enqueue_in(HOUR, "os.getpid", depends_on=queue.enqueue("os.getpid"), ttl=1)
    queue.deferred_job_registry.cleanup(datetime.now(UTC).timestamp() + 60)
    assert (job.get_status(), queue.deferred_job_registry.get_job_ids()) == ("deferred", [job.id])


def test_rq_can_read_who_holds_its_scheduler_lock(rig, queue):
    rig.redis.set("rq:scheduler-lock:contested", 1234, ex=60)
    promotion = promote(Session(rig.redis, Trouble()), ["default", "contested"], scheduler={"pid": "7"})
    assert promotion.contested == ["contested"]
    assert queue.scheduler_pid > 0
    assert rig.stock_queue("contested").scheduler_pid not in (None, 1234)


def test_any_id_that_rq_takes_goes_through_every_feature_the_commands_and_the_console(rig, queue):
    odd = ODD_ID if RQ_VERSION < (2, 8) else "_-_"
    with queue.batch() as batch:
        parent = batch.with_key("k").enqueue(jobs.identity, 1, job_id=f"{odd}parent")
        child = batch.enqueue_in(timedelta(0), jobs.identity, 2, job_id=f"{odd}child", depends_on=parent)
        failed = batch.enqueue(jobs.fail, "x", job_id=f"{odd}failed", retry=rq.Retry(1))
    later = queue.enqueue_in(HOUR, jobs.identity, 3, job_id=f"{odd}later")
    canceled = queue.enqueue(jobs.identity, 4, job_id=f"{odd}canceled")
    running = queue.enqueue(jobs.gated, "gate", job_id=f"{odd}running")
    queue.cancel(canceled)
    queue.reschedule(later, timedelta(0))

    worker = rig.worker("--with-scheduler", "--concurrency", 2)
    assert [queue.result(job, 30) for job in (parent, child, later)] == [1, 2, 3]
    with pytest.raises(JobFailedError):
        queue.result(failed, 30)
    assert vars(queue.fetch_batch(batch.id).counts).items() >= {"finished": 2, "failed": 1}.items()
    rig.journal.wait("start", "gate")

    console = start_console(rig)
    console.sign_in()
    for state, job in {"running": running, "failed": failed, "canceled": canceled}.items():
        listing = console.request("GET", f"/jobs?queue=default&state={state}").text
        [link] = set(re.findall(r'href="(/job\?[^"]*)"', listing))
        page = console.request("GET", html.unescape(link))
        assert (page.status, job.id.rpartition(" ")[2] in page.text) == (200, True)

    worker.interrupt()
    assert (running.get_status(), queue.job_ids) == ("queued", [running.id])
    shown, requeued = rig.command("show", "--json", child.id), rig.command("requeue", failed.id)
    assert (shown.exit_code(), requeued.exit_code()) == (0, 0)
    assert json.dumps(child.id) in json.dumps(json.loads(shown.log))
    assert queue.job_ids == [running.id, failed.id]
    assert rig.leftovers() == []
