"""`rq-delayed copy`, towards a server that can't read Redis's snapshots."""

import os
import subprocess
import sys
from datetime import timedelta

import pytest
from rq.suspension import suspend

from support import jobs
from support.servers import RedisServer
from support.waiting import wait_for


@pytest.fixture
def valkey(rig):
    server = RedisServer(rig.folder, "requirepass hunter2", program="valkey-server", password="hunter2")
    server.url = server.url.replace("//", "//:hunter2@")
    yield server
    server.kill()


def copy(rig, url, *flags):
    command = [sys.executable, "-m", "rq_delayed", "copy", "-", *flags]
    done = subprocess.run(command, input=f"{url}\n", env=os.environ | rig.env, capture_output=True, text=True)
    assert "hunter2" not in done.stdout + done.stderr
    return done.returncode, done.stdout + done.stderr


def test_every_job_comes_over_once_while_a_timer_moves_them(rig, queue, journal, valkey):
    finished = queue.enqueue(len, b"\xff\x00")
    rig.burst()
    suspend(rig.redis)
    rig.redis.set(b"the app's \xff", "own", ex=1000)
    keyed = queue.with_key("a").enqueue(jobs.note, "keyed")
    for number in range(2500):
        queue.enqueue_in(timedelta(seconds=number / 500), jobs.note, str(number))
    rig.timer()
    wait_for(lambda: queue.count > 1)

    assert copy(rig, valkey.url, "--check") == (0, "The target is empty, and can take the jobs.\n")
    assert copy(rig, valkey.url)[0] == 0

    assert rig.redis.set("writes go on", 1)
    assert 0 < valkey.client.ttl(b"the app's \xff") <= 1000
    assert type(finished).fetch(finished.id, valkey.client).return_value() == 2
    assert valkey.client.delete("rq:suspended") == 1
    rig.env["RQ_REDIS_URL"] = valkey.url
    rig.worker("--with-timer", "--concurrency", 20)
    journal.wait("end", count=2501)
    assert sorted(journal.names("start")) == sorted([keyed.args[0], *map(str, range(2500))])


@pytest.mark.parametrize(
    "mistake",
    [
        "not empty",
        "no rights",
        "consumers",
        "not suspended",
        "running",
        "itself",
        "its server",
        "password",
        "no URL",
    ],
)
def test_a_copy_that_cannot_work_is_refused_and_writes_nothing(rig, queue, valkey, mistake):
    queue.enqueue(jobs.note, "waits")
    url, flags = valkey.url, ["--check"]
    match mistake:
        case "not empty":
            said = valkey.client.set("theirs", 1) and "must be empty"
        case "no rights":
            said = valkey.client.execute_command("ACL SETUSER", "default", "-copy") and "run COPY"
        case "consumers":
            said = rig.redis.xgroup_create("events", "readers", mkstream=True) and "'events'"
        case "not suspended":
            said, flags = "suspend the workers first", []
        case "running":
            rig.worker()
            rig.wait_status("started", queue.enqueue(jobs.gated, "runs"))
            suspend(rig.redis)
            said, flags = "wait until no job runs", []
        case "itself" | "its server":
            url = f"redis://localhost:{rig.redis.connection_pool.connection_kwargs['port']}"
            said, url = "the source's own server", url + "/4" * (mistake == "its server")
        case "password":
            said, url = "can't use the target", url.replace("hunter2", "wrong")
        case _:
            said, url = "its -i", ""
    code, output = copy(rig, url, *flags)
    assert (code != 0, said in output) == (True, True), output
    assert valkey.client.keys("rq:*") == []
