"""Moving time."""

from datetime import UTC, datetime, timedelta

import pytest
from freezegun import configure, freeze_time
from rq import Queue, Repeat, Retry

from rq_delayed import DelayedQueue
from rq_delayed.testing import TestWorker, TooManyRunsError
from testing import app

# freezegun touches every attribute of every module. That would make this one, which other tests load, import
# all its models against a frozen `datetime`.
configure(extend_ignore_list=["kubernetes"])

NOON = datetime(2024, 3, 30, 12, tzinfo=UTC)
MINUTE = timedelta(minutes=1)
TEN_MINUTES = {"name": "poll", "every": "10m", "func": "testing.app.echo", "args": ["poll"]}


def minutes(runs):
    return [(run.at - NOON) / MINUTE for run in runs]


@pytest.mark.parametrize("job_class", [None, app.StoringJob])
def test_an_hour_runs_delays_retries_repeats_and_schedules_in_order(rig, job_class):
    queue = DelayedQueue(connection=rig.redis, job_class=job_class)
    with TestWorker(queue, schedules=[TEN_MINUTES], start=NOON) as worker:
        queue.enqueue(app.fail, "retry", retry=Retry(3, [60, 300, 1260]))
        queue.enqueue_in(2 * MINUTE, app.echo, "repeat", repeat=Repeat(2, 1500))
        queue.enqueue_at(NOON + 45 * MINUTE, app.echo, "at")
        queue.enqueue_many_at([(35 * MINUTE, queue.prepare_data(app.echo, ["many"]))])
        queue.reschedule(queue.enqueue_in(MINUTE, app.echo, "moved"), 55 * MINUTE)
        late = queue.enqueue_in(timedelta(hours=1, milliseconds=1), app.echo, "late")
        runs = worker.advance(hours=1)

        assert worker.now == NOON + 60 * MINUTE
        assert minutes(runs) == sorted(minutes(runs))
        names = {run.args[0] for run in runs}
        assert {name: minutes(run for run in runs if run.args == (name,)) for name in names} == {
            "retry": [0, 1, 6, 27],
            "repeat": [2, 27, 52],
            "poll": [10, 20, 30, 40, 50, 60],
            "at": [45],
            "many": [35],
            "moved": [55],
        }
        assert [run.status for run in runs if run.exception] == ["retried", "retried", "retried", "failed"]
        assert [run.job_id for run in worker.advance(milliseconds=1)] == [late.id]


@pytest.mark.parametrize("stock", [False, True])
@pytest.mark.parametrize("start", [None, NOON, datetime(2050, 1, 1, 0, 0, 0, 700_000, tzinfo=UTC)])
def test_a_job_that_books_its_successor_keeps_its_pace_after_time_has_moved(rig, stock, start):
    queue = (Queue if stock else DelayedQueue)(connection=rig.redis)
    with TestWorker(queue, start=start) as worker:
        worker.advance(days=1)
        queue.enqueue_in(10 * MINUTE, app.book_next, 600, stock)
        assert worker.advance(seconds=599) == []
        assert len(worker.advance(seconds=1)) == 1
        assert len(worker.advance(hours=1)) == 6
        assert worker.run() == []


def test_due_times_from_pythons_clock_hold_until_time_first_moves(queue):
    before = queue.enqueue_in(10 * MINUTE, app.echo)
    every_second = TEN_MINUTES | {"every": "1s"}
    with TestWorker(queue, schedules=[every_second]) as worker:
        inside = queue.enqueue_at(datetime.now() + timedelta(seconds=5), app.echo)  # noqa: DTZ005
        queue.enqueue(app.book_next_by_python, 500)
        runs = worker.advance(seconds=5)
        assert inside.id in [run.job_id for run in runs]
        assert sum(run.args == ("poll",) for run in runs) == 5
        with pytest.raises(LookupError, match=r"has not run: it is due in 5\d\d s"):
            worker.result(before)


def test_a_cron_schedule_from_a_manifest_follows_its_zone_through_a_change_of_clocks(queue, tmp_path):
    (manifest := tmp_path / "shop.yaml").write_text(
        "kind: DelayedQueue\nspec:\n  schedules:\n"
        "  - {name: report, cron: '0 9 * * *', timeZone: Europe/Berlin, func: testing.app.echo}\n"
        "  - {name: other, every: 1s, func: testing.app.echo, queue: unserved}\n"
    )
    with TestWorker(queue, schedules=manifest, start=NOON - timedelta(days=1)) as worker:
        runs = worker.advance(NOON + timedelta(days=1))
        assert [f"{run.at:%d %H:%M}" for run in runs] == ["30 08:00", "31 07:00"]
        for backwards in (NOON, -MINUTE):
            with pytest.raises(ValueError, match="time only moves forward"):
                worker.advance(backwards)
        with pytest.raises(TypeError, match="advance takes a timedelta"):
            worker.advance(60)


def test_keys_expire_as_time_moves(rig, queue):
    with TestWorker(queue, start=NOON) as worker:
        kept, brief = queue.enqueue(app.echo, 1), queue.enqueue(app.echo, 2, result_ttl=600)
        vanishing = rig.stock_queue().enqueue_in(5 * MINUTE, app.echo, ttl=60)
        rig.redis.expire(vanishing.key, 60)  # as RQ does itself from 2.8
        surviving = queue.enqueue_in(5 * MINUTE, app.echo, 3, ttl=60, result_ttl=600)
        rig.redis.set("lock", 1, ex=600)
        worker.advance(minutes=9)
        assert rig.redis.exists(brief.key, "lock") == 2
        worker.advance(minutes=1)
        assert rig.redis.exists(brief.key, "lock") == 0
        assert queue.finished_job_registry.get_job_ids(cleanup=True) == [surviving.id, kept.id]
        assert (kept.return_value(), worker.result(brief), surviving.return_value()) == (1, 2, 3)
        with pytest.raises(LookupError, match="has expired"):
            worker.result(vanishing)


def test_a_job_that_books_itself_for_ever_meets_a_bound_that_names_it(queue):
    with TestWorker(queue, max_runs=20) as worker:
        queue.enqueue(app.book_next_by_python, 600)
        with pytest.raises(
            TooManyRunsError, match=r"21 of them testing.app.book_next_by_python.*pass clock="
        ):
            worker.advance(hours=1)


def test_a_frozen_clock_is_followed_and_moved(queue):
    with freeze_time(NOON, ignore=["kubernetes"]) as frozen, TestWorker(queue, clock=frozen) as worker:
        queue.enqueue(app.book_next_by_python, 600)
        runs = worker.advance(minutes=30)
        assert minutes(runs) == [0, 10, 20, 30]
        assert [run.result for run in runs] == [run.at for run in runs]
        frozen.tick(10 * MINUTE)
        assert minutes(worker.run()) == [40]
