import threading
from datetime import UTC, datetime, timedelta

import pytest
from redis import Redis, RedisError
from rq import Repeat, Retry
from rq.exceptions import NoSuchJobError

from rq_delayed import DelayedQueue, DuplicateJobError, JobFailedError, TooLateError
from support import jobs, manual
from support.proxy import Cut, Proxy

DUE = datetime(2031, 5, 6, 7, 8, 9, 123000, UTC)
HOUR = timedelta(hours=1)


def due_of(queue, job):
    return queue.scheduled_job_registry.get_scheduled_time(job)


def test_a_unique_job_keeps_its_milliseconds_and_is_scheduled_once(rig, queue):
    job = queue.enqueue_at(DUE, jobs.note, "first", job_id="a", unique=True, ttl=5)
    with pytest.raises(DuplicateJobError):
        queue.enqueue_in(HOUR, jobs.note, "second", job_id="a", unique=True)
    job.refresh()
    assert (due_of(queue, job), job.get_status(), list(job.args)) == (DUE, "scheduled", ["first"])
    assert rig.redis.ttl(job.key) == -1


@pytest.mark.parametrize("delay", [HOUR, timedelta(0)])
def test_scheduling_a_job_takes_one_round_trip(rig, delay):
    requests = []
    with Proxy(rig.server.port, on_request=requests.append) as proxy:
        queue = DelayedQueue(connection=Redis.from_url(proxy.url))
        queue.enqueue_in(delay, jobs.note, "which connects")
        requests.clear()
        job = queue.enqueue_in(delay, jobs.note, "next")
    assert [job.id.encode() in request for request in requests] == [True]


def test_a_job_is_stored_in_bulk_byte_for_byte_as_rq_would(rig, queue):
    payload = bytes(range(256)) * 4 + "\u2028 é 🙂".encode()
    data = queue.prepare_data(
        jobs.identity, [payload], meta={"raw": payload}, description='"é" \\ \0', ttl=2**40
    )
    (job,) = queue.enqueue_many_at([(DUE, data)])
    rig.redis.hset("as rq would", mapping=job.to_dict())
    assert rig.redis.hgetall(job.key) == rig.redis.hgetall("as rq would")


def test_a_pipeline_stores_nothing_until_it_is_sent(rig, queue):
    pipeline = rig.redis.pipeline()
    one = queue.enqueue_at(DUE, jobs.note, pipeline=pipeline)
    (other,) = queue.enqueue_many_at([(DUE, queue.prepare_data(jobs.note))], pipeline)
    assert rig.redis.keys() == []
    pipeline.execute()
    assert due_of(queue, one) == due_of(queue, other) == DUE


@pytest.mark.parametrize(
    ("function", "options"),
    [(jobs.fail, {"retry": Retry(1, [3600.25])}), (jobs.note, {"repeat": Repeat(1, [3600.25])})],
)
def test_retries_and_repeats_keep_their_milliseconds(rig, function, options):
    queue = rig.stock_queue()
    job = queue.enqueue(function, "a", **options)
    rig.burst()
    job.refresh()
    assert due_of(queue, job) >= job.started_at + timedelta(seconds=3600.25)
    assert due_of(queue, job).microsecond


def test_enqueue_many_at_schedules_jobs_with_their_options(rig, queue):
    step = timedelta(milliseconds=1)
    entries = [
        (DUE + n * step, queue.prepare_data(jobs.note, [n], timeout=9, retry=Retry(2))) for n in range(1200)
    ]
    now = (-HOUR, queue.prepare_data(jobs.note, ["now"], at_front=True))

    *later, first = queue.enqueue_many_at(iter([*entries, now]))

    assert queue.scheduled_job_registry.get_job_ids() == [job.id for job in [first, *later]]
    stored = queue.fetch_job(later[-1].id)
    assert (due_of(queue, stored), stored.args, stored.timeout) == (DUE + 1199 * step, [1199], 9)
    assert (stored.retries_left, stored.get_status()) == (2, "scheduled")
    rig.burst("--with-timer")
    assert first.return_value() == "now"


@pytest.mark.parametrize(
    ("when", "options", "cause"),
    [
        (60, {}, "a datetime or a timedelta, not int"),
        (DUE, {"job_id": "job-0"}, "given twice"),
        (DUE, {"depends_on": "job-0"}, "depends_on"),
        (DUE, {"args": [threading.Lock()]}, "pickle"),
        (DUE, {"description": ["x"]}, "description .* not list"),
        (DUE, {"description": "\ud83d"}, "surrogates"),
    ],
)
def test_one_bad_entry_stores_nothing(rig, queue, when, options, cause):
    good = [(DUE, queue.prepare_data(jobs.note, job_id=f"job-{number}")) for number in range(600)]
    with pytest.raises((TypeError, ValueError), match=cause):
        queue.enqueue_many_at([*good, (when, queue.prepare_data(jobs.note, **options))])
    assert rig.redis.keys() == []


def test_a_failure_midway_says_which_jobs_are_stored(rig, queue):
    def cut(_):
        if queue.scheduled_job_registry.count > 250:
            raise Cut

    with Proxy(rig.server.port, on_reply=cut) as proxy:
        unlucky = DelayedQueue(connection=Redis.from_url(proxy.url))
        with pytest.raises(RedisError) as raised:
            unlucky.enqueue_many_at((DUE, queue.prepare_data(jobs.note, [number])) for number in range(600))
    stored, unsure = raised.value.stored_jobs, raised.value.unsure_jobs
    assert (len(stored), [job.args[0] for job in stored + unsure]) == (250, list(range(500)))
    assert set(queue.scheduled_job_registry.get_job_ids()) == {job.id for job in stored + unsure}


def test_a_value_that_could_not_be_stored_is_no_result(rig, queue):
    job = queue.enqueue(jobs.unserializable)
    rig.burst()
    with pytest.raises(JobFailedError, match="has finished, but its value could not be serialized"):
        queue.result(job)


def test_jobs_with_keys_are_counted_listed_and_emptied_away(stage):
    stage.add("a1", "a2", key="a")
    stage.add("b1", key="b")
    stage.tick()
    stage.add("last")
    queue = stage.queue
    assert stage.redis.llen(queue.key) == 1
    assert (len(queue), [job.id for job in queue.jobs]) == (4, ["a1", "a2", "b1", "last"])
    assert (queue.get_job_ids(1, 2), queue.get_job_ids(-2)) == (["a2", "b1"], ["b1", "last"])
    assert (queue.empty(), queue.is_empty(), stage.redis.keys("rq:job:*"), stage.claim()) == (4, True, [], [])


def test_an_entry_that_was_not_prepared_is_named(queue):
    with pytest.raises(TypeError, match="prepare_data"):
        queue.enqueue_many_at([(DUE, jobs.note)])


def test_reschedule_moves_scheduled_and_queued_jobs(rig, queue):
    scheduled, queued = queue.enqueue_in(HOUR, jobs.note, "sooner"), queue.enqueue(jobs.note, "later", ttl=60)
    assert queue.reschedule(queued.id, DUE) == due_of(queue, queued) == DUE
    queue.reschedule(scheduled, timedelta(0))
    rig.burst("--with-timer")
    assert (scheduled.get_status(), queued.get_status()) == ("finished", "scheduled")
    assert rig.redis.ttl(queued.key) == -1


def test_reschedule_says_when_it_is_too_late(rig, queue, journal):
    finished, running = queue.enqueue(jobs.note, "a"), queue.enqueue(jobs.gated, "b")
    rig.worker()
    journal.wait("start", "b")
    for job, status in ((finished, "finished"), (running, "started")):
        with pytest.raises(TooLateError, match=f"it is {status.replace('started', 'running')}"):
            queue.reschedule(job, HOUR)
    with pytest.raises(NoSuchJobError):
        queue.reschedule("nobody", HOUR)
    assert queue.scheduled_job_registry.count == 0


def test_a_job_that_is_rescheduled_as_it_falls_due_either_moves_or_runs(rig, queue, journal):
    worker = rig.worker("--with-timer", "--concurrency", 10)
    moved, too_late = [], []
    for number in range(200):
        job = queue.enqueue_in(timedelta(0), jobs.note_async, str(number))
        for _ in range(number % 20):
            job.get_status()
        try:
            queue.reschedule(job, HOUR)
            moved.append(job)
        except TooLateError:
            too_late.append(job)
    worker.stop()

    assert set(queue.scheduled_job_registry.get_job_ids()) == {job.id for job in moved}
    assert set(journal.names("start")) | {job.args[0] for job in queue.jobs} == {j.args[0] for j in too_late}


def test_the_examples_in_the_manual_run(rig):
    pages = [*manual.how_to("delay-a-job", "asyncio"), manual.ROOT / "docs/reference/jobs.md"]
    examples = manual.blocks("python", pages)
    assert len(examples) >= 3
    assert rig.python("-c", "\n".join(examples)).exit_code() == 0
    assert rig.stock_queue("mail").scheduled_job_registry.count > 1000
