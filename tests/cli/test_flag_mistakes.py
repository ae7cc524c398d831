"""A flag does what it seems to say, or is refused."""

import pytest

from rq_delayed.cli.worker import worker
from support import jobs


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["enqueue", "a.b", "--retry-interval", "5"], "--retry-interval needs --retry-max"),
        (["worker", "--burst", "--unwind", "false"], "--unwind takes no value"),
        (["worker", "-b", "True"], "-b takes no value"),
        (["enqueue", "a.b", "--at-front", "false"], "--at-front takes no value"),
        (["empty", "default", "--yes", "false"], "--yes takes no value"),
        (["worker", "--burst", "--grace-period", "soon"], "write it like 90s"),
        (["worker", "--burst", "--worker-ttl", "soon"], "write it like 90s"),
    ],
)
def test_a_mistake_is_refused_in_one_line(rig, args, message):
    process = rig.command(*args)
    assert process.exit_code() == 2
    [line] = process.log.splitlines()
    assert message in line
    assert rig.redis.keys() == []


@pytest.mark.parametrize("args", [["other", "false", "--unwind"], ["--unwind", "--", "false"]])
def test_a_queue_may_be_named_false(rig, args):
    job = rig.stock_queue("false").enqueue(jobs.identity, 1)
    rig.burst(*args)
    assert job.get_status() == "finished"


@pytest.mark.parametrize(
    "name",
    [
        *("grace-period", "stop-timeout", "max-idle-time", "results-ttl", "worker-ttl"),
        *("maintenance-interval", "job-monitoring-interval"),
    ],
)
@pytest.mark.parametrize("text", ["300", "5m"])
def test_a_flag_for_seconds_takes_a_duration(name, text):
    assert worker.make_context("worker", [f"--{name}", text]).params[name.replace("-", "_")] == 300
