import gzip
import itertools
import json
import time
from datetime import UTC, datetime, timedelta

from rq import Queue
from rq.suspension import resume

from rq_delayed import DelayedQueue
from rq_delayed.logs.outages import Trouble
from rq_delayed.store.flow import rules as flows
from rq_delayed.store.session import Session
from support import jobs
from support.waiting import wait_for


def test_every_key_comes_back_with_its_expiry_suspended_and_survives_a_restart(pod, make_pod):
    waiting = [pod.queue.enqueue(jobs.note, number, ttl=1000).id for number in range(3)]
    other = Queue("a:b c", connection=pod.redis)
    other.enqueue_in(timedelta(days=1), jobs.note, "later")
    other.enqueue_at(datetime(2020, 1, 1, tzinfo=UTC), jobs.note, "due")
    pod.redis.xadd("rq:results:1", {"a": b"\xff\r\n"})
    pod.redis.mset({b"\xff\n%d" % number: number for number in range(2000)} | {"elsewhere": 1})
    pod.redis.move("elsewhere", 3)
    keys = set(pod.redis.keys())
    lifetimes = (400 * 2**number for number in itertools.count())

    def back_up_before_a_key_expires():
        pod.redis.set("short-lived", 1, px=next(lifetimes))
        backup = pod.backup()
        return pod.redis.exists("short-lived") and backup

    backup = wait_for(back_up_before_a_key_expires)
    wait_for(lambda: not pod.redis.exists("short-lived"))

    new = make_pod()
    said = new.restore(backup)
    new.restart()

    assert "Jobs waiting: 3. Scheduled: 2, of which 1 are due. Running at the backup: 0." in said
    assert "with a ttl: 1." in said
    assert "database 3, which were not restored" in said
    assert "kubectl exec -n prod deploy/shop-timer -- rq resume" in said
    assert set(new.redis.keys()) - {b"rq:dq:v1:schedules-lead:prod/shop"} == keys | {b"rq:suspended"}
    assert new.queue.job_ids == waiting
    assert new.redis.xrange("rq:results:1") == pod.redis.xrange("rq:results:1")
    assert 900 < new.redis.ttl(f"rq:job:{waiting[0]}") <= 1000
    assert set(new.redis.info("keyspace")) == {"db0"}


def test_the_suspension_goes_under_the_key_prefix(make_pod):
    pod = make_pod(prefix="{shop}.a")
    pod.redis.sadd("{shop}.a:queues", "{shop}.a:queue:mail")
    pod.redis.rpush("{shop}.a:queue:mail", "1", "2")
    assert "Jobs waiting: 2." in pod.restore(pod.backup())
    assert pod.redis.keys("*suspended") == [b"{shop}.a:suspended"]


def test_unzipped_a_backup_is_a_snapshot_that_any_redis_loads(pod, rig, backup):
    rig.server.kill()
    (rig.server.folder / "dump.rdb").write_bytes(gzip.decompress(backup))
    rig.server.start()
    assert rig.queue.count == 20

    rig.redis.save()
    assert "Jobs waiting: 20." in pod.restore((rig.server.folder / "dump.rdb").read_bytes())


def test_under_live_workers_and_timers_nothing_starts_until_resumed_and_then_all_of_it(
    pod, make_pod, rig, journal
):
    schedules = rig.folder / "schedules.json"
    daily = {"name": "daily", "every": "24h", "func": "support.jobs.note", "args": ["missed"]}
    schedules.write_text(json.dumps([daily | {"startingDeadlineSeconds": 86400}]))

    def serve(pod, resource):
        env = {"RQ_REDIS_URL": pod.url, "RQ_DELAYED_SCHEDULE_GROUP": resource}
        worker = rig.worker("--with-timer", "--schedules", schedules, "--max-crashes", 1, env=env)
        return worker.wait_for_log("Schedule daily is next due")

    running = pod.queue.enqueue(jobs.gated, "running")
    pod.queue.enqueue(jobs.note, "waiting")
    old = serve(pod, "another/name")
    journal.wait("start", "running")
    old.kill()
    # As if the backup were a day old.
    cursors = "rq:dq:v1:schedules:another/name"
    state = json.loads(pod.redis.hget(cursors, "daily"))
    pod.redis.hset(cursors, "daily", json.dumps(state | {"cursor": state["cursor"] - 86_400_000}))
    pod.redis.zadd("rq:dq:v1:leases", dict.fromkeys(pod.redis.zrange("rq:dq:v1:leases", 0, -1), 0))
    backup, new = pod.backup(), make_pod()
    serve(new, "prod/shop")

    assert "Jobs waiting: 1. Scheduled: 0, of which 0 are due. Running at the backup: 1." in new.restore(
        backup
    )

    def all_three_wait():
        new.redis.hset("rq:dq:v1:state", "steady_since", time.time() - 60)  # Spares the timer's 8 s of doubt.
        return new.queue.count == 3

    wait_for(all_three_wait)
    assert journal.names("start") == ["running"]
    assert not new.redis.hexists(running.key, "dq:v1:crashes")
    journal.open()
    resume(new.redis)
    journal.wait("end", count=3)
    assert sorted(journal.names("end")) == ["missed", "running", "waiting"]


def test_suspend_waits_for_running_jobs_and_a_worker_that_outlives_the_backup_goes_on(pod, rig, journal):
    pod.queue.enqueue(jobs.gated, "running")
    pod.queue.enqueue(jobs.note, "waiting")
    rig.worker(env={"RQ_REDIS_URL": pod.url})
    journal.wait("start")
    backup = pod.backup()

    suspend = pod.start("suspend")
    assert suspend.stdout.readline() == b"Suspended. Jobs still running: 1\n"
    journal.open()
    assert pod.finish(suspend) == b"Suspended, and no job runs.\n"
    assert (journal.names("end"), pod.queue.count) == (["running"], 1)

    pod.restore(backup, "--replace")
    [lease] = pod.redis.keys("rq:dq:v1:lease:*")
    assert not pod.redis.hexists(lease, "draining")
    resume(pod.redis)
    journal.wait("end", count=3)
    assert sorted(journal.names("end")) == ["running", "running", "waiting"]


def test_suspend_waits_for_a_stock_workers_job_too(pod, rig, journal):
    pod.queue.enqueue(jobs.gated, "running")
    rig.stock("worker", env={"RQ_REDIS_URL": pod.url})
    journal.wait("start")
    suspend = pod.start("suspend")
    assert suspend.stdout.readline() == b"Suspended. Jobs still running: 1\n"
    journal.open()
    assert pod.finish(suspend) == b"Suspended, and no job runs.\n"


def test_a_backup_and_a_restore_count_the_jobs_and_those_that_wait_by_key_too(pod, make_pod):
    def said_by_a_backup():
        return pod.start("backup").communicate(timeout=60)[1].decode()

    assert "Jobs waiting: 0. Scheduled: 0" in said_by_a_backup()
    DelayedQueue(connection=pod.redis).with_key("a").enqueue(jobs.note)
    flows.sweep(Session(pod.redis, Trouble()), ["default"])
    assert pod.queue.count == 0
    assert "Jobs waiting: 1." in said_by_a_backup()
    assert "Jobs waiting: 1." in make_pod().restore(pod.backup())
