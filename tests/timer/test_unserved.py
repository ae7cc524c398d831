"""Queues that have jobs, and that nobody serves."""

import json
from datetime import timedelta

from rq import Worker

from rq_delayed.logs.outages import Trouble
from rq_delayed.store.load.reading import read_load
from rq_delayed.store.load.unserved import QUEUES_PER_STEP, UnservedScan
from rq_delayed.store.session import Session
from support import jobs
from support.timers import metrics
from support.waiting import wait_for

NOTED = "rq:dq:v1:unserved"


def let_time_pass(rig):
    """As if the timers had noted each of them long ago."""
    rig.redis.zunionstore(NOTED, {NOTED: 0})


def test_only_a_queue_with_jobs_and_nobody_to_serve_it_is_reported(rig):
    def unserved():
        return [
            (each["name"], each["waiting"], each["scheduled"]) for each in timer.get("/load")[1]["unserved"]
        ]

    for name in ("default", "dropped", "dropped", "emptied", "theirs", "stock", "killed"):
        rig.stock_queue(name).enqueue(jobs.note)
    rig.stock_queue("emptied").empty()
    rig.stock_queue("typo").enqueue_in(timedelta(hours=1), jobs.note)
    rig.redis.sadd("rq:queues", b"rq:queue:caf\xe9")
    rig.redis.rpush(b"rq:queue:caf\xe9", "id")
    Worker(["stock"], connection=rig.redis).register_birth()
    killed = Worker(["killed"], connection=rig.redis)
    killed.register_birth()
    rig.redis.delete(killed.key)  # as when it expires
    rig.timer("theirs", env={"RQ_DELAYED_RESOURCE": "prod/scaled-to-zero"})
    wait_for(lambda: rig.redis.exists("rq:scheduler-lock:theirs"))

    timer = rig.timer("default", http=True)

    wait_for(lambda: rig.redis.exists(NOTED))
    assert unserved() == []  # its timers may only be restarting
    let_time_pass(rig)
    assert unserved() == [("caf\\xe9", 1, 0), ("dropped", 2, 0), ("killed", 1, 0), ("typo", 0, 1)]
    figures = metrics(timer)
    assert (figures[("unserved_queues",)], figures["unserved_jobs", "dropped", "waiting"]) == (4, 2)
    info = rig.command("info", "--json")
    assert info.exit_code() == 0
    assert json.loads(info.log)["unserved"] == ["caf\udce9", "dropped", "killed", "typo"]

    Worker(["dropped", "typo"], connection=rig.redis).register_birth()
    assert [name for name, *_ in unserved()] == ["caf\\xe9", "killed"]
    wait_for(lambda: rig.redis.zcard(NOTED) == 2)


def test_10000_queues_are_gone_through_in_bounded_steps(rig):
    def commands():
        return rig.redis.info("stats")["total_commands_processed"]

    def go_round():
        for _ in range(10_000 // QUEUES_PER_STEP + 1):
            before = commands()
            scan.step(["default"])
            read_load(session, ["default"])
            assert commands() - before < 2000
            let_time_pass(rig)
        return read_load(session, ["default"]).unserved

    names = [f"rq:queue:q{number}" for number in range(10_000)]
    rig.redis.sadd("rq:queues", *names)
    rig.redis.rpush(names[7000], "id")
    session = Session(rig.redis, Trouble())
    scan = UnservedScan(session)
    assert [each.name for each in go_round()] == ["q7000"]

    with rig.redis.pipeline() as writes:
        for name in names:
            writes.rpush(name, "id")
        writes.execute()
    assert (len(go_round()), rig.redis.zcard(NOTED)) == (50, 1000)
