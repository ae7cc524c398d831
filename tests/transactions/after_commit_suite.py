"""`after_commit`. test_transactions.py runs this, with a Redis and a PostgreSQL."""

import asyncio
import os
import subprocess
import sys
import threading
from contextlib import closing, suppress
from datetime import UTC, datetime, timedelta

import django
import pytest
import redis
from django.db import transaction
from rq.exceptions import InvalidJobOperation
from sqlalchemy import create_engine, event, text
from sqlalchemy.orm import Session, scoped_session, sessionmaker

from rq_delayed import DelayedQueue
from support import jobs
from support.servers import free_port
from support.waiting import wait_for
from transactions.app import count_orders
from transactions.frameworks import DATABASE, App

django.setup()
URL, HOUR, DUE = os.environ["RQ_REDIS_URL"], timedelta(hours=1), datetime(2040, 1, 1, 0, 0, 0, 5000, UTC)
REDIS = redis.Redis.from_url(URL)
QUEUE = DelayedQueue(connection=REDIS)


class Undo(Exception):
    pass


@pytest.fixture(autouse=True)
def _empty():
    REDIS.flushall()


def everywhere(case, url=URL):
    @pytest.mark.parametrize("client", ["plain", "threads", "asyncio"])
    @pytest.mark.parametrize("framework", ["django", "sqlalchemy"])
    def test(framework, client):
        with closing(App(framework, client, url)) as app:
            app.run(case)

    return test


def every_way(queue):
    call = queue.prepare_data
    first = queue.enqueue(jobs.note)
    made = [
        first,
        queue.enqueue(jobs.note, job_id="unique", unique=True, at_front=True),
        queue.with_key("tenant").enqueue(jobs.note, depends_on=first),
        queue.enqueue_in(HOUR, jobs.note),
        queue.enqueue_at(DUE, jobs.note, job_id="due", unique=True),
        *queue.enqueue_many([call(jobs.note), call(jobs.note, depends_on=first)]),
        *queue.enqueue_many_at([(HOUR, call(jobs.note))]),
    ]
    with queue.batch(on_complete=call(jobs.note)) as batch:
        made += [batch.enqueue(jobs.note), batch.on("other").enqueue_in(HOUR, jobs.note)]
        made += batch.enqueue_many([call(jobs.note)])
    queue.set_schedules([queue.prepare_schedule(name, jobs.note, every=HOUR) for name in ("kept", "deleted")])
    answers = [
        queue.debounce("kept", HOUR, jobs.note),
        queue.debounce("canceled", HOUR, jobs.note),
        queue.cancel_debounce("canceled"),
        queue.set_schedule("one", jobs.note, every=HOUR),
        queue.delete_schedule("deleted"),
    ]
    queue.cancel(made[3])
    return made, batch.id, answers


def check_every_way(made, batch_id):
    statuses = " ".join(REDIS.hget(job.key, "status").decode() for job in made)
    assert statuses == (
        "queued queued deferred canceled scheduled queued deferred scheduled queued scheduled queued"
    )
    assert (QUEUE.job_ids[0], QUEUE.scheduled_job_registry.get_scheduled_time("due")) == ("unique", DUE)
    assert [each.name for each in QUEUE.list_schedules()] == ["kept", "one"]
    assert (QUEUE.fetch_batch(batch_id).state, QUEUE.fetch_batch(batch_id).counts.total) == ("running", 3)
    assert [QUEUE.cancel_debounce(name) for name in ("kept", "canceled")] == [True, False]


@everywhere
def test_nothing_is_stored_before_the_outermost_commit_and_all_after_it(app):
    with app.atomic():
        with app.atomic():
            made, batch_id, answers = every_way(app.queue)
        assert (REDIS.dbsize(), set(answers)) == (0, {None})
    check_every_way(made, batch_id)


@everywhere
def test_outside_a_transaction_all_is_stored_at_once(app):
    made, batch_id, answers = every_way(app.queue)
    check_every_way(made, batch_id)
    assert all(answers)


@everywhere
def test_a_rollback_leaves_nothing_in_redis_not_even_at_the_next_commit(app):
    with suppress(Undo), app.atomic():
        with app.atomic():
            app.insert("undone")
            every_way(app.queue)
        raise Undo
    with app.atomic():
        app.insert("next")
    assert REDIS.dbsize() == 0


@everywhere
def test_a_savepoint_drops_only_its_own_jobs_and_members(app):
    with app.atomic(), app.queue.batch() as batch:
        app.queue.enqueue(jobs.note, job_id="before")
        with suppress(Undo), app.atomic():
            batch.enqueue(jobs.note, job_id="undone")
            with app.atomic():
                every_way(app.queue)
            raise Undo
        with app.atomic():
            batch.enqueue(jobs.note, job_id="released")
        app.queue.enqueue(jobs.note, job_id="after")
    assert QUEUE.job_ids == ["before", "released", "after"]
    assert (len(REDIS.keys("rq:job:*")), QUEUE.fetch_batch(batch.id).counts.total) == (3, 1)


@everywhere
def test_a_batch_that_was_opened_at_once_is_sealed_after_its_held_members(app):
    with app.atomic(), app.at_once.batch() as batch:
        batch.after_commit(app.session).enqueue(jobs.note)
    assert (QUEUE.fetch_batch(batch.id).state, QUEUE.count) == ("running", 1)


@everywhere
def test_a_job_is_checked_and_serialized_at_the_call(app):
    items, meta, call = ["tea"], {"step": [1]}, app.queue.prepare_data
    with app.atomic():
        job = app.queue.enqueue(jobs.identity, items, meta=meta)
        items.append("later"), meta["step"].append(2)
        for mistake in (
            lambda: app.queue.enqueue(jobs.identity, threading.Lock()),
            lambda: app.queue.debounce("name", HOUR, jobs.identity, threading.Lock()),
            lambda: app.queue.enqueue(jobs.note, unique=True),
            lambda: app.queue.enqueue_in(HOUR, jobs.note, unique=True),
            lambda: app.queue.enqueue(jobs.note, pipeline=REDIS.pipeline()),
            lambda: app.queue.enqueue_many([call(jobs.note, job_id="twice")] * 2),
            lambda: app.queue.enqueue_many_at([(HOUR, call(jobs.note, depends_on=job))]),
            lambda: app.queue.set_schedule("name", jobs.note, cron="never"),
            lambda: app.at_once.enqueue(jobs.note, depends_on=[job]),
        ):
            with pytest.raises((TypeError, ValueError)):
                mistake()
    [stored] = QUEUE.jobs
    assert (stored.args, stored.meta) == ((["tea"],), {"step": [1]})
    assert app.at_once.enqueue(jobs.note, depends_on=[job])._status == "deferred"


@everywhere
def test_a_held_jobs_own_methods_stay_away_from_redis(app):
    with app.atomic():
        job = app.queue.enqueue(jobs.note, job_id="once", unique=True)
        job.meta["owner"] = 7
        job.save_meta(), job.save()
        with pytest.raises(InvalidJobOperation, match="has not committed"):
            job.delete()
        assert (job.get_status(), REDIS.dbsize()) == ("created", 0)
    assert [(each.meta, each.get_status()) for each in QUEUE.jobs] == [({"owner": 7}, "queued")]


@everywhere
def test_a_change_that_a_worker_could_overtake_is_refused(app):
    with app.atomic(), app.queue.batch() as batch:
        job = batch.enqueue(jobs.note)
        for change in (
            lambda: app.queue.cancel(job.id),
            lambda: app.queue.reschedule(job, HOUR),
            batch.cancel,
        ):
            with pytest.raises(InvalidJobOperation, match="this transaction"):
                change()
    assert QUEUE.job_ids == [job.id]


@everywhere
def test_no_job_is_stored_without_its_held_parent(app):
    with QUEUE.batch() as canceled:
        canceled.enqueue(jobs.note)
    canceled.cancel()
    with app.atomic():
        with suppress(Undo), app.atomic():
            undone = app.queue.enqueue(jobs.note)
            raise Undo
        with pytest.raises(ValueError, match="was rolled back"):
            app.queue.enqueue(jobs.note, depends_on=undone)
        refused = app.queue.fetch_batch(canceled.id).enqueue(jobs.note)
        with pytest.raises(ValueError, match="has not committed"):
            app.at_once.enqueue(jobs.note, depends_on=refused.id)
        app.queue.enqueue(jobs.note, depends_on=refused)
        app.queue.enqueue(jobs.note, job_id="unrelated")
    assert (QUEUE.job_ids, QUEUE.deferred_job_registry.count) == (["unrelated"], 0)


def test_a_rollback_leaves_a_stored_jobs_object_as_it_was():
    job = QUEUE.enqueue_in(HOUR, jobs.note)
    with suppress(Undo), transaction.atomic():
        QUEUE.after_commit().enqueue_job(job)
        raise Undo
    assert job.get_status() == "scheduled"


def test_a_call_of_the_queue_underneath_is_awaited_at_the_commit_too():
    with closing(App("sqlalchemy", "asyncio", URL)) as app, app.atomic():
        app.queue.call(app.queue.sync.pause)
        app.queue.enqueue(jobs.note)
    assert (QUEUE.count, REDIS.sismember("rq:dq:v1:flows", "default")) == (1, True)


@everywhere
def test_what_redis_refuses_is_skipped_and_the_rest_is_stored(app):
    QUEUE.enqueue(jobs.note, job_id="taken")
    with app.atomic():
        app.queue.enqueue(jobs.note, job_id="taken", unique=True)
        app.queue.cancel("nobody")
        app.queue.suspend_schedule("nobody")
        app.queue.enqueue(jobs.note, job_id="last")
    assert QUEUE.job_ids == ["taken", "last"]


def lose_redis(app):
    made, name = [], os.urandom(8).hex()

    def commit():
        with app.atomic():
            app.insert(name)
            made.append(app.queue.enqueue(jobs.note))
            with suppress(Undo), app.atomic():
                app.queue.enqueue(jobs.note, job_id="undone")
                raise Undo
            made.append(app.queue.enqueue_in(HOUR, jobs.note))
            app.queue.delete_schedule("report")

    with pytest.raises(redis.ConnectionError) as raised:
        commit()
    assert (raised.value.unstored_jobs, count_orders(name)) == (made, 1)
    assert all(each in raised.value.__notes__[0] for each in (made[0].id, made[1].id, "'report'"))
    with app.atomic():
        app.insert(name)
    assert count_orders(name) == 2


test_if_redis_is_down_at_the_commit_the_error_names_the_jobs = everywhere(
    lose_redis, f"redis://127.0.0.1:{free_port()}"
)


def test_a_worker_never_sees_a_job_before_its_row():
    command = [sys.executable, "-m", "rq_delayed", "worker", "--concurrency", "4"]

    def place(app):
        with app.atomic():
            made = [app.queue.enqueue(count_orders, name := os.urandom(8).hex())]
            early = app.at_once.enqueue(count_orders, name)
            app.insert(name)
            assert QUEUE.result(early.id, 30) == 0  # so the worker is up, and would have taken the other
        assert [QUEUE.result(job.id, 30) for job in made] == [1]

    with subprocess.Popen(command) as worker:
        try:
            for framework in ("django", "sqlalchemy"):
                for client in ("plain", "threads", "asyncio"):
                    with closing(App(framework, client, URL)) as app:
                        app.run(place)
        finally:
            worker.terminate()


def test_using_names_one_of_djangos_databases():
    with transaction.atomic(using="other"):
        with transaction.atomic():
            QUEUE.after_commit(using="other").enqueue(jobs.note)
        assert QUEUE.count == 0
    assert QUEUE.count == 1
    with pytest.raises(ValueError, match="no database 'nope', only default, other"):
        QUEUE.after_commit(using="nope")


def test_a_scoped_session_is_looked_up_at_each_call_and_a_close_without_a_commit_is_logged(caplog):
    engine = create_engine(f"postgresql+psycopg://{DATABASE}")
    session = scoped_session(sessionmaker(engine))
    queue = QUEUE.after_commit(session)
    for name, end in {"committed": session.commit, "undone": session.rollback, "forgotten": None}.items():
        session.execute(text("SELECT 1"))
        queue.enqueue(jobs.note, job_id=name)
        end and end()
        session.remove()
    assert QUEUE.job_ids == ["committed"]
    assert caplog.messages == [
        "Dropped job forgotten (support.jobs.note): the session was closed without a commit"
    ]
    with engine.connect() as connection, pytest.raises(TypeError, match="and not a Connection"):
        QUEUE.after_commit(connection)


def test_a_commit_that_the_database_refuses_stores_nothing():
    with Session(create_engine(f"postgresql+psycopg://{DATABASE}")) as session:
        session.execute(text("CREATE TEMP TABLE once (n int UNIQUE DEFERRABLE INITIALLY DEFERRED)"))
        session.execute(text("INSERT INTO once VALUES (1), (1)"))
        QUEUE.after_commit(session).enqueue(jobs.note)
        with pytest.raises(Exception, match="duplicate key"):
            session.commit()
        session.rollback()
        session.execute(text("SELECT 1"))
        session.commit()
    assert REDIS.dbsize() == 0


def test_a_task_that_is_cancelled_as_its_commit_ends_still_stores_its_jobs():
    with closing(App("sqlalchemy", "asyncio", URL)) as app:
        event.listen(app.session.sync_session, "after_commit", lambda _: asyncio.current_task().cancel())
        with pytest.raises(asyncio.CancelledError), app.atomic():
            every_way(app.queue)
        wait_for(lambda: app.wait(asyncio.sleep(0)) or QUEUE.canceled_job_registry.count == 2)
