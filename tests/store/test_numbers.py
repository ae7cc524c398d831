"""Redis 7.2.0 to 7.2.4 pass Lua's 100000000 to a command as 1e+8."""

import re
from datetime import timedelta

import pytest

from support import jobs
from support.workload import Workload

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    "program", ["redis-server@7.0", "redis-server@7.2.4", "redis-server", "valkey-server"]
)
@pytest.mark.parametrize("seconds", [10**8, 3 * 10**9])
def test_no_round_number_reaches_a_command_with_an_exponent(rig, stage, program, seconds):
    rig.use(rig.start_redis("slowlog-log-slower-than 0", "slowlog-max-len 100000", program=program))
    workload = Workload(rig.redis, rig.redis, seed=1, seconds=seconds)
    workload.run()
    workload.assert_each_job_ended_once()

    assert seconds - 600 < rig.redis.ttl("rq:job:plain") <= seconds
    sent = [entry["command"] for entry in rig.redis.slowlog_get(100_000)]
    assert b"EXPIRE rq:job:plain %d" % seconds in sent
    assert [command for command in sent if re.search(rb"\b\d(\.\d+)?e\+\d+\b", command)] == []


def test_jobs_with_round_times_run_once_on_redis_7_2_4(rig, journal):
    rig.use(rig.start_redis(program="redis-server@7.2.4"))
    due = [
        rig.queue.enqueue_in(timedelta(0), jobs.note, name, ttl=ttl, result_ttl=10**8, job_timeout=10**8)
        for name, ttl in (("before", None), ("long ttl", 10**9), ("after", None))
    ]
    failing = rig.queue.enqueue(jobs.fail, "fails", failure_ttl=10**8)
    worker = rig.burst("--with-timer", "--concurrency", 4)

    assert sorted(journal.names("start")) == ["after", "before", "fails", "long ttl"]
    assert [job.get_status() for job in (*due, failing)] == ["finished"] * 3 + ["failed"]
    assert all(rig.redis.ttl(job.key) > 10**8 - 600 for job in (*due, failing))
    assert "Redis" not in worker.log
