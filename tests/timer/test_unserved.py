"""Queues that have jobs, and that nobody serves."""

import json
from datetime import timedelta

from rq import Worker

from support import jobs
from support.timers import metrics, settle
from support.waiting import wait_for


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

    rig.redis.hset("rq:dq:v1:state", "steady_since", 2**40)
    assert timer.get("/load")[1]["concerns"] is None
    assert unserved() == []  # its timers may only be restarting
    settle(rig)
    assert wait_for(unserved) == [("caf\\xe9", 1, 0), ("dropped", 2, 0), ("killed", 1, 0), ("typo", 0, 1)]
    figures = metrics(timer)
    assert (figures[("unserved_queues",)], figures["unserved_jobs", "dropped", "waiting"]) == (4, 2)
    info = rig.command("info", "--json")
    assert info.exit_code() == 0
    assert json.loads(info.log)["unserved"] == ["caf\udce9", "dropped", "killed", "typo"]

    Worker(["dropped", "typo"], connection=rig.redis).register_birth()
    wait_for(lambda: [name for name, *_ in unserved()] == ["caf\\xe9", "killed"])
