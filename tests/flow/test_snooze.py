import pickle
from datetime import UTC, datetime, timedelta

import pytest
from rq import Callback, Retry

from flow import app
from rq_delayed import Snooze, backoff
from rq_delayed.api.snoozing import snooze_in
from rq_delayed.model.outcomes import Kind
from support.flow import flow_records

HOSTS = [(), ("--concurrency", 3), ("--worker-class", "support.apps.WrappingWorker")]


@pytest.mark.parametrize("flags", HOSTS, ids=str)
def test_a_snooze_spends_no_retry_reports_no_failure_and_releases_no_dependent(rig, queue, journal, flags):
    options = {"retry": Retry(1), "on_failure": Callback(app.note_failure), "ttl": 60}
    functions = (app.snooze_once, app.snooze_in_a_task_group)
    jobs = [queue.enqueue(each, each.__name__, 3600, **options) for each in functions]
    child = queue.enqueue(app.stamp, "child", depends_on=jobs[0])
    assert "Traceback" not in rig.burst(*flags, "--exception-handler", "flow.app.note_failure").log

    for job in jobs:
        job.refresh()
        assert (job.get_status(), job.retries_left, job.results()) == ("scheduled", 1, [])
        assert rig.redis.ttl(job.key) == -1
    stats = rig.redis.hgetall("rq:dq:v1:stats:default")
    assert (child.get_status(), journal.names("failure")) == ("deferred", [])
    assert (stats[b"snoozed"], b"failed" in stats) == (b"2", False)

    for job in jobs:
        queue.reschedule(job, timedelta(0))
    rig.burst("--with-timer", *flags)
    assert [job.return_value(refresh=True) for job in jobs] == ["halfway"] * 2
    assert child.get_status() == "finished"


def test_a_snooze_from_a_success_callback_runs_no_job_twice(rig, queue):
    job = queue.enqueue(app.stamp, "a", on_success=Callback(app.snooze_in_callback))
    rig.burst()
    assert job.get_status() == "failed"


def test_a_snooze_from_an_exception_handler_is_an_error(rig, queue):
    job = queue.enqueue("operator.truediv", 1, 0)
    rig.burst("--exception-handler", "flow.app.snooze_in_callback")
    assert job.get_status() == "failed"


def test_tasks_that_all_snooze_get_the_longest_delay_and_the_widest_hold():
    snooze = snooze_in(BaseExceptionGroup("", [Snooze(60), Snooze(5, "queue"), Snooze(1, "key")]))
    assert (snooze.delay, snooze.hold) == (timedelta(seconds=60), "queue")


def test_a_snooze_counts_towards_how_long_jobs_take(stage):
    stage.add("a")
    claims = stage.claim()
    stage.wait(0.25)
    stage.end(*claims, kind=Kind.SNOOZED, delay=30)
    assert (stage.load().attempts, stage.load().run_seconds) == (1, pytest.approx(0.25, abs=0.01))


def test_a_job_holds_its_queue_until_a_person_resumes_it(rig, queue):
    first, second = queue.enqueue(app.snooze_once, "a", 3600, "queue"), queue.enqueue(app.stamp, "b")
    worker = rig.worker().wait_for_log("snoozes for 3600 s, and holds its queue")
    rig.wait_status("scheduled", first)
    rig.command("info").wait_for_log("snoozed by a job")
    assert second.get_status() == "queued"
    queue.resume()
    rig.wait_status("finished", second)
    assert (first.get_status(), "Traceback" in worker.log) == ("scheduled", False)


@pytest.mark.parametrize(
    ("key", "hold", "meanwhile", "then"),
    [
        ("a", None, ["b1", "a2"], ["a1"]),
        ("a", "key", ["b1"], ["a1", "a2"]),
        (None, "key", ["b1"], ["a1", "a2"]),
        ("a", "queue", [], ["b1", "a1", "a2"]),
    ],
)
def test_a_hold_keeps_others_back_and_the_job_its_turn(stage, key, hold, meanwhile, then):
    stage.add("a1", "a2", key=key)
    stage.add("b1", key="b")
    stage.end(*stage.claim(1), kind=Kind.SNOOZED, delay=30.5, hold=hold)
    assert stage.run() == meanwhile
    stage.wait(30.55)
    stage.tick()
    stage.wait(0.1)
    assert stage.run() == then
    assert [name for name in flow_records(stage.redis) if not name.startswith("key-state")] == []


def test_resuming_ends_the_snooze_of_a_key(stage):
    stage.queue.limit(rate="1000/s", per_key=True)
    stage.add("a1", "a2", key="a")
    stage.end(*stage.claim(1), kind=Kind.SNOOZED, delay=600, hold="key")
    stage.wait(1)
    assert (stage.run(), stage.load().flow.keys_resume_in) == ([], pytest.approx(599, abs=1))
    stage.queue.resume()
    assert stage.run() == ["a2"]


def test_a_snooze_takes_a_time_or_any_value_of_retry_after(caplog):
    expected = {
        120: ["120", b"120", bytearray(b"120"), " 120\t\r\n", "120.0", "2m", "120, 120"],
        0: ["0", "-5", "Thu, 01 Jan 1970 00:00:00 GMT", datetime.min, datetime(2020, 1, 1, tzinfo=UTC)],  # noqa: DTZ901
        60: [None, "", " "],
    }
    for seconds, values in expected.items():
        for value in values:
            assert Snooze(value).delay == timedelta(seconds=seconds), value
    due = datetime(2060, 1, 5, 7, 1, 30, tzinfo=UTC)
    for value in (
        *("Mon, 05 Jan 2060 07:01:30 GMT", b"Monday, 05-Jan-60 07:01:30 GMT", "Mon Jan  5 07:01:30 2060"),
        *("Mon, 05 Jan 2060 08:01:30 +0100", "2060-01-05T07:01:30Z", f"{due.timestamp():.0f}"),
        *(due, due.astimezone().replace(tzinfo=None)),  # the second is local, as for enqueue_at
    ):
        most, delay, least = due - datetime.now(UTC), Snooze(value).delay, due - datetime.now(UTC)
        assert least - timedelta(milliseconds=1) < delay < most + timedelta(milliseconds=1), value
    assert caplog.messages == []

    garbage = [
        "soon",
        b"\xff\n",
        "nan",
        "1e9",
        "9" * 5000,
        "²",
        "Mon, 32 Jan 2027 07:00:00 GMT",
        "9999-12-31T23:59Z",
    ]
    for value in garbage:
        assert Snooze(value, "key", default=5).args == (timedelta(seconds=5), "key"), value
    assert len(caplog.messages) == len(garbage)
    assert "'soon'" in caplog.messages[0]
    with pytest.raises(ValueError, match="within 100 years"):
        Snooze(datetime(9000, 1, 1, tzinfo=UTC))


def test_a_snooze_checks_its_values_and_survives_a_pickle():
    assert pickle.loads(pickle.dumps(Snooze(-5, "key"))).delay == timedelta(0)
    for delay, hold, said in [([30], None, "delay"), (float("nan"), None, "delay"), (1, "all", "hold")]:
        with pytest.raises((TypeError, ValueError), match=said):
            Snooze(delay, hold)


def test_backoff_is_rqs_retry_with_growing_and_scattered_intervals():
    retries = [backoff(max=12, first=timedelta(seconds=10), longest=600) for _ in range(50)]
    assert {(type(retry), retry.max) for retry in retries} == {(Retry, 12)}
    for number, intervals in enumerate(zip(*(retry.intervals for retry in retries), strict=True)):
        step = min(10 * 2**number, 600)
        assert step / 2 <= min(intervals) < max(intervals) <= step


@pytest.mark.parametrize(
    "options", [{"max": 0}, {"max": 1, "first": 0}, {"max": 1, "longest": 1}, {"max": 1, "factor": 0.5}]
)
def test_backoff_names_a_value_that_makes_no_sense(options):
    with pytest.raises(ValueError, match=list(options)[-1]):
        backoff(**options)


def test_a_unix_time_is_read_alike_as_a_number_and_as_text():
    reset = int(datetime.now(UTC).timestamp()) + 1000
    assert all(timedelta(0) < Snooze(value).delay <= timedelta(seconds=1000) for value in (reset, str(reset)))
