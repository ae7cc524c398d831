"""Redis is nearly full, is full, or refuses writes for another cause."""

import json

from support import jobs
from support.servers import free_port
from support.timers import metrics
from support.waiting import wait_for


def use_share(rig, share):
    rig.redis.config_set("maxmemory", int(rig.redis.info("memory")["used_memory"] / share))


def age_the_last_refusal(rig, seconds):
    rig.redis.hincrbyfloat("rq:dq:v1:state", "full_at", -seconds)


def test_a_filling_redis_is_reported_early_and_steadily(rig):
    def seen():
        reading = timer.get("/load")[1]
        return [warning["reason"] for warning in reading["warnings"]], reading["memory"]["isFull"]

    rig.redis.setrange("ballast", 50 * 2**20, "x")  # beside which connections don't count
    timer = rig.timer("default", http=True)
    assert seen() == ([], False)  # which loads the scripts
    use_share(rig, 0.78)
    assert seen() == ([], False)
    use_share(rig, 0.82)
    assert seen() == (["RedisNearlyFull"], False)
    warnings = timer.get("/load")[1]["warnings"]
    rig.redis.set("more", "x" * 2**20)
    assert timer.get("/load")[1]["warnings"] == warnings
    use_share(rig, 0.78)
    assert seen() == (["RedisNearlyFull"], False)

    use_share(rig, 1.1)
    assert seen() == (["RedisFull"], True)
    figures = metrics(timer)
    assert figures[("redis_memory_used_bytes",)] > figures[("redis_memory_limit_bytes",)] > 0
    assert (figures[("redis_full",)], figures[("redis_writable",)]) == (1, 1)
    info = rig.command("info")
    assert (info.exit_code(), "RedisFull: Redis has reached its maxmemory of" in info.log) == (0, True)

    use_share(rig, 0.97)
    age_the_last_refusal(rig, 10)
    assert seen() == (["RedisFull"], True)
    use_share(rig, 0.5)
    assert seen() == ([], False)


def test_a_refused_write_shows_a_full_redis_that_hides_its_memory(rig):
    rig.use(rig.start_redis('rename-command INFO ""'))
    timer = rig.timer("default", http=True)
    assert timer.get("/load")[1]["memory"] == {"used": 0, "limit": 0, "isFull": False}
    rig.redis.config_set("maxmemory", 1)
    load = timer.get("/load")[1]
    assert (load["memory"]["isFull"], load["warnings"][0]["reason"]) == (True, "RedisFull")
    rig.redis.config_set("maxmemory", 0)
    assert timer.get("/load")[1]["memory"]["isFull"]
    age_the_last_refusal(rig, 30)
    assert not timer.get("/load")[1]["memory"]["isFull"]


def test_a_redis_that_answers_only_reads_is_not_reported_as_healthy(rig, queue):
    def assert_refuses(cause):
        wait_for(lambda: timer.get("/load")[0] == 503)
        assert cause in timer.get("/load")[1]["error"]
        figures = metrics(timer)
        assert (figures[("redis_writable",)], figures["jobs", "default", "waiting"]) == (0, 1)

    queue.enqueue(jobs.note)
    timer = rig.timer("default", http=True)
    command = rig.redis.execute_command
    for cause, begin, end in [
        ("replica", f"REPLICAOF 127.0.0.1 {free_port()}", "REPLICAOF NO ONE"),
        ("NOREPLICAS", "CONFIG SET min-replicas-to-write 1", "CONFIG SET min-replicas-to-write 0"),
        ("SET, ", "ACL SETUSER default -@write", "ACL SETUSER default +@all"),
        ("run RPUSH", "ACL SETUSER default -rpush", "ACL SETUSER default +@all"),
    ]:
        command(*begin.split())
        assert_refuses(cause)
        command(*end.split())
        assert timer.get("/load")[0] == 200

    (rig.server.folder / "dump.rdb").mkdir()  # so a snapshot fails, as on a full disk
    rig.redis.config_set("save", "3600 1")
    rig.redis.bgsave()
    assert_refuses("MISCONF")
    info = rig.command("info", "--json")
    assert info.exit_code() == 0
    assert "MISCONF" in json.loads(info.log)["warnings"][0]
