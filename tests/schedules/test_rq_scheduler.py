"""`import-rq-scheduler`, on what the real package has stored."""

import os
import signal
import time
from datetime import UTC, datetime, timedelta
from itertools import islice, product

import pytest
from crontab import CronTab
from rq import Callback
from rq_scheduler import Scheduler

from rq_delayed.admin.rq_scheduler import LOCK, take_over
from rq_delayed.logs.outages import Trouble
from rq_delayed.model.recurrence import cron_in
from rq_delayed.store.session import Session
from schedules.stage import DAY, HOUR
from support import jobs
from support.waiting import wait_for

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")

THEIRS = Scheduler.scheduled_jobs_key
SOON = datetime.now(UTC).replace(microsecond=0) + DAY


@pytest.fixture
def scheduler(rig, monkeypatch):
    """On a machine in Tokyo."""
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "Asia/Tokyo")
        time.tzset()
        yield Scheduler(connection=rig.redis)
    time.tzset()


def next_time(scheduler, job):
    return datetime.fromtimestamp(scheduler.connection.zscore(THEIRS, job.id), UTC)


def test_each_kind_is_taken_with_its_next_time_its_count_and_its_zone(rig, queue, scheduler, run):
    single = scheduler.enqueue_at(SOON, jobs.note, "once", queue_name="mail", timeout=7)
    options = {"args": ["a"], "timeout": 9, "meta": {"team": 1}, "on_failure": Callback(jobs.note, timeout=4)}
    interval = scheduler.schedule(
        SOON, jobs.note, interval=5400, repeat=5, id="poll", at_front=True, **options
    )
    cron = scheduler.cron("30 7 * * 1-5", jobs.note, id="report", repeat=0, use_local_timezone=True)
    scheduler.enqueue_job(interval)  # which has run once, and still waits
    times = {job.id: next_time(scheduler, job) for job in (interval, cron)}
    before = {key: rig.redis.dump(key) for key in rig.redis.scan_iter()}

    planned = run("import-rq-scheduler", "--dry-run")
    assert {key: rig.redis.dump(key) for key in rig.redis.scan_iter()} == before
    assert run("import-rq-scheduler") == planned.replace("Would take 3", "Took 3")

    mail = rig.stock_queue("mail").scheduled_job_registry
    assert mail.get_scheduled_time(single.id).replace(microsecond=0) == SOON
    poll, report = queue.list_schedules()
    assert (poll.every, poll.max_runs, poll.next_run) == (1.5 * HOUR, 4, times["poll"])
    assert (poll.args, poll.job.timeout, poll.job.meta, poll.job.result_ttl) == (["a"], 9, {"team": 1}, None)
    assert (poll.job.failure_callback, poll.job.failure_callback_timeout) == (jobs.note, 4)
    assert (report.cron, report.time_zone, report.max_runs) == ("30 7 * * 1-5", "Asia/Tokyo", 1)
    assert report.next_run == times["report"]
    assert (queue.job_ids, rig.redis.exists(cron.key, THEIRS, LOCK)) == (["poll"], 0)
    assert "Took 0 jobs" in run("import-rq-scheduler")
    assert run("changes").count("Took ") == 1
    assert list(queue.list_schedules()) == [poll, report]


def test_the_apps_own_call_after_an_import_moves_no_run(queue, scheduler, run):
    scheduler.schedule(SOON, jobs.note, interval=7 * 86400, id="weekly")
    run("import-rq-scheduler")
    assert queue.set_schedule("weekly", jobs.note, every="7d").next_run == SOON


def test_overdue_jobs_run_once_as_they_would_have_there(rig, queue, journal, scheduler, run):
    scheduler.enqueue_at(SOON - 3 * DAY, jobs.note, "single")
    scheduler.schedule(SOON - 3 * DAY - 5 * HOUR, jobs.note, args=["daily"], interval=86400, id="daily")
    run("import-rq-scheduler")

    rig.burst("--with-timer")

    assert sorted(journal.names("end")) == ["daily", "single"]
    assert queue.get_schedule("daily").missed == 2


class OnlyHere:
    pass


def test_what_cannot_be_taken_is_named_and_left_as_it_was(rig, queue, scheduler, run):
    def cron(job_id, text="0 7 * * *", **options):
        return scheduler.cron(text, jobs.note, id=job_id, **options)

    queue.set_schedule("in-use", "a.b", every=DAY)
    cron("in-use")
    queue.set_schedule("poll-9", jobs.note, args=[9], every=HOUR)
    scheduler.schedule(SOON, jobs.note, args=(9,), interval=3600, id="twin")
    cron("both-days", "0 7 1-7 * MON")
    cron("with-a-year", "0 7 * * * 2099")
    cron("own-key", meta={"due": 1})
    cron("dependent", depends_on=queue.enqueue(jobs.note))
    scheduler.change_execution_time(cron("moved"), SOON.replace(second=30))
    rig.redis.delete(cron("gone").key)
    lacking = cron("lacks-code", meta={"a": OnlyHere()})
    rig.redis.hset(lacking.key, "meta", rig.redis.hget(lacking.key, "meta").replace(b"OnlyHere", b"NotThere"))
    left = rig.redis.zrange(THEIRS, 0, -1, withscores=True)
    cron("good")

    said = run("import-rq-scheduler", code=1)

    for line in (
        "Left in-use: a stored schedule has its name",
        "Left twin: the stored schedule poll-9 has its call and its timing",
        "Left both-days: '0 7 1-7 * MON' needs both",
        "Left with-a-year: '0 7 * * * 2099' must have five fields",
        "Left own-key: its meta has the key due",
        "Left dependent: it depends on other jobs",
        "Left moved: its next time is not one of",
        "Left gone: its job has expired",
        "Left lacks-code: its meta can't be unpickled here",
        "Took 1 job from",
    ):
        assert line in said
    assert rig.redis.zrange(THEIRS, 0, -1, withscores=True) == left
    assert [(each.name, each.func) for each in queue.list_schedules()] == [
        ("good", "support.jobs.note"),
        ("in-use", "a.b"),
        ("poll-9", "support.jobs.note"),
    ]


def test_in_another_zone_than_the_schedulers_it_asks_for_that_one(rig, queue, scheduler, run):
    scheduler.cron("0 7 * * *", jobs.note, id="report")
    assert "--time-zone" in run("import-rq-scheduler", "--time-zone", "UTC", code=1)
    assert "'Tokio' is unknown" in run("import-rq-scheduler", "--time-zone", "Tokio", code=2)
    run("import-rq-scheduler", "--time-zone", "Asia/Tokyo")
    assert queue.get_schedule("report").next_run.hour == 22


def test_cron_text_that_is_taken_has_the_due_times_that_it_had_there(rig, scheduler):
    days = ["*", "?", "*/2", "1-31/2", "3/10", "L", "5-5", "1,15"]
    weekdays = ["*", "*/2", "MON", "1/2", "0-6", "1-5/2", "sat,sun", "5-7", "L5", "7"]
    texts = [f"10/20 */7 {day} */5 {weekday}" for day, weekday in product(days, weekdays)] + ["@weekly"]
    texts = [text for text in texts if CronTab(text).next(default_utc=True)]  # or it never comes there
    for number, text in enumerate(texts):
        scheduler.cron(text, jobs.note, id=str(number))

    findings = take_over(Session(rig.redis, Trouble()), zone="Asia/Tokyo", dry_run=True)

    taken = [texts[int(each.id)] for each in findings if each.is_taken]
    assert len(taken) > 30
    for text in taken:
        moment = datetime(2030, 1, 1, tzinfo=UTC)
        for due in islice(cron_in(text, "UTC").all_after(int(moment.timestamp()) * 1000), 60):
            moment += timedelta(seconds=CronTab(text).next(moment, default_utc=True))
            assert moment.timestamp() * 1000 == due, text


def test_an_import_that_is_killed_leaves_each_job_on_one_side_and_the_next_finishes(
    rig, queue, scheduler, run
):
    names = {f"job-{number}" for number in range(1500)}
    for name in names:
        scheduler.schedule(SOON, jobs.note, interval=60, id=name)
    command = rig.command("import-rq-scheduler")
    wait_for(lambda: rig.redis.zcard(THEIRS) < len(names), interval=0.001)
    os.kill(command.pid, signal.SIGKILL)
    command.exit_code()

    ours, theirs = {each.name for each in queue.list_schedules()}, {job.id for job in scheduler.get_jobs()}
    assert (ours | theirs, ours & theirs) == (names, set())
    rig.redis.delete(LOCK)  # as it expires
    run("import-rq-scheduler")
    assert {each.name for each in queue.list_schedules()} == names


def test_it_and_a_running_scheduler_take_turns(rig, scheduler):
    scheduler.enqueue_at(SOON, jobs.note)
    importing = take_over(Session(rig.redis, Trouble()), zone="UTC", dry_run=False)
    next(importing)
    assert not scheduler.acquire_lock()
    importing.close()

    scheduler.enqueue_at(SOON, jobs.note)
    assert scheduler.acquire_lock()
    tries = rig.redis.info("commandstats")["cmdstat_set"]["calls"]
    command = rig.command("import-rq-scheduler")
    wait_for(lambda: rig.redis.info("commandstats")["cmdstat_set"]["calls"] > tries + 1)
    assert scheduler.count() == 1
    scheduler.remove_lock()
    assert (command.exit_code(), scheduler.count()) == (0, 0)
