"""Finding the master through Sentinel, and following it."""

import signal

import pytest
from rq.command import send_shutdown_command

from support import jobs, redis_users
from support.deployments import Authority, assert_runs_jobs, start_replica, start_sentinel
from support.servers import free_port
from support.waiting import wait_for

# Sentinel can't give such a server a new master, and so doesn't cut off its clients either.
STUBBORN = ('rename-command SLAVEOF ""', 'rename-command REPLICAOF ""')

# Runs the command line. A hook that is registered this early runs last, just before the fork itself.
NOTING_FORKS = """
import os, threading
from support.journal import Journal
os.register_at_fork(before=lambda: Journal().write("fork", threading.active_count()))
from rq_delayed.__main__ import main
main()
"""


def use_sentinels(rig, *ports, given="by flags"):
    rig.env["RQ_REDIS_URL"] = ""
    if given == "by flags":
        rig.env["RQ_DELAYED_SENTINELS"] = " ".join(f"127.0.0.1:{port}" for port in ports)
    else:
        settings = {"INSTANCES": [("127.0.0.1", port) for port in ports]}
        (rig.folder / "settings.py").write_text(f"SENTINEL = {settings}")
        rig.env["RQ_CONFIG"] = "settings"


def fail_over(sentinel):
    sentinel.client.execute_command("SENTINEL", "FAILOVER", "mymaster")
    wait_for(lambda: "+promoted-slave" in (sentinel.folder / "log").read_text())


def clients(server):
    """Its connections, other than the test's, a replica's and a sentinel's."""
    everyone = server.client.client_list()
    return [
        each
        for each in everyone
        if not (each["cmd"] == "client|list" or "S" in each["flags"] or each["name"].startswith("sentinel"))
    ]


@pytest.mark.parametrize(("given", "replicas"), [("by flags", 1), ("in RQ's config", 1), ("by flags", 2)])
def test_a_planned_failover_repeats_few_jobs(rig, journal, given, replicas):
    replica = start_replica(rig, rig.server)
    if replicas == 2:  # while it waits for this one, Sentinel has promoted the other but announces no switch
        start_replica(rig, rig.server, *STUBBORN, "replica-priority 0")
    sentinel = start_sentinel(rig, rig.server.port, replicas=replicas)
    for number in range(1000):
        rig.queue.enqueue(jobs.sleep_async, number, 0.1, job_id=f"n{number}")
    use_sentinels(rig, sentinel.port, given=given)
    rig.worker("--with-timer")
    journal.wait("end", count=5)

    fail_over(sentinel)

    # The new master repeats what only the old one saw, and then gets to a job that has not run yet.
    wait_for(lambda: replica.client.hget(f"rq:job:n{max(journal.names('start'))}", "status") != b"queued", 90)
    started = journal.names("start")
    repeats = len(started) - len(set(started))
    assert repeats < 40  # each second on the old master adds about ten


@pytest.mark.parametrize("given", ["by flags", "in RQ's config"])
def test_idle_blocked_and_subscribed_connections_leave_the_old_master(rig, journal, given):
    master = rig.start_redis(*STUBBORN)
    replica = start_replica(rig, master)
    sentinel = start_sentinel(rig, master.port, replicas=1)
    rig.use(master)
    use_sentinels(rig, sentinel.port, given=given)
    rig.timer()
    worker = rig.worker("--concurrency", 3)
    rig.queue.enqueue(redis_users.write_before_and_after_gate, "idle")
    journal.wait("start", "idle")
    rig.queue.enqueue(redis_users.block_for_ever, "blocked")
    journal.wait("start", "blocked")
    (name,) = [channel.decode().split(":")[-1] for channel in master.client.pubsub_channels("rq:pubsub:*")]

    fail_over(sentinel)

    wait_for(lambda: not clients(master), message="connections to the old master remain")
    journal.wait("finally", "blocked")
    journal.open()
    wait_for(lambda: replica.client.exists("after"))
    assert not master.client.exists("after")
    wait_for(lambda: replica.client.pubsub_channels("rq:pubsub:*"))
    send_shutdown_command(replica.client, name)
    assert worker.exit_code() == 0


@pytest.mark.parametrize("given", ["by flags", "in RQ's config"])
def test_a_sentinel_that_freezes_is_passed_over(rig, given):
    master = rig.start_redis(*STUBBORN)
    replica = start_replica(rig, master)
    first, second = (start_sentinel(rig, master.port, replicas=1) for _ in range(2))
    use_sentinels(rig, first.port, second.port, given=given)
    rig.worker()

    first.process.send_signal(signal.SIGSTOP)
    fail_over(second)

    rig.use(replica)
    rig.wait_status("finished", rig.queue.enqueue(jobs.note, "after"))


def test_jobs_go_on_while_no_sentinel_answers(rig):
    sentinel = start_sentinel(rig, rig.server.port)
    use_sentinels(rig, sentinel.port)
    worker = rig.worker("--with-timer")
    sentinel.kill()
    rig.wait_for_renewal()
    assert_runs_jobs(rig)
    worker.stop()


def test_a_master_that_the_sentinels_do_not_know_is_named(rig):
    use_sentinels(rig, start_sentinel(rig, rig.server.port).port)
    worker = rig.command("worker", "--burst", "--sentinel-master", "typo")
    assert worker.exit_code() == 1
    assert "No master found for 'typo'" in worker.log


def test_a_process_asks_on_one_connection_and_forks_with_no_thread(rig, journal):
    sentinel = start_sentinel(rig, rig.server.port)
    use_sentinels(rig, sentinel.port)
    flags = ["--processes", 2, "--concurrency", 4, "--worker-class", "support.redis_users.PingingWorker"]
    worker = rig.python("-c", NOTING_FORKS, "worker", *flags)
    rig.wait_status("finished", *(rig.queue.enqueue(redis_users.enqueue_another, n) for n in range(20)))

    journal.wait("fork", count=3)
    assert set(journal.names("fork")) == {1}
    assert len(clients(sentinel)) <= len(worker.family())


@pytest.mark.parametrize(
    ("name", "url", "works"),
    [
        ("127.0.0.1", "rediss://", True),
        ("localhost", "rediss://", True),
        ("redis.invalid", "rediss://redis.invalid", True),
        ("other.invalid", "rediss://redis.invalid", False),
    ],
)
def test_a_masters_certificate_names_its_address_or_a_host_in_the_settings(rig, name, url, works):
    authority = Authority(rig.folder)
    master = rig.start_redis(*authority.config(name), **authority.client)
    sentinel = start_sentinel(rig, master.port, *authority.config("localhost"), **authority.client)
    flags = ["--url", url, "--sentinel", f"localhost:{sentinel.port}", "--redis-ca-file", authority.file]
    worker = rig.command("worker", "--burst", *flags)
    assert worker.exit_code() == (0 if works else 1)
    assert ("certificate is not valid for" in worker.log) != works


@pytest.mark.slow
def test_a_running_job_survives_a_sentinel_failover(rig, journal):
    authority = Authority(rig.folder)
    data = [*authority.config(), "requirepass data", "masterauth data"]
    master = rig.start_redis(*data, password="data", **authority.client)
    replica = start_replica(rig, master, *data, password="data", **authority.client)
    watch = ["sentinel auth-pass mymaster data", "sentinel down-after-milliseconds mymaster 2000"]
    lines = [*authority.config(), "requirepass watch", *watch]
    sentinel = start_sentinel(rig, master.port, *lines, replicas=1, password="watch", **authority.client)

    rig.use(master)
    use_sentinels(rig, free_port(), sentinel.port)
    rig.env |= {
        "RQ_DELAYED_SENTINEL_PASSWORD": "watch",
        "RQ_DELAYED_REDIS_PASSWORD": "data",
        "RQ_DELAYED_REDIS_CA_FILE": authority.file,
    }
    rig.timer()
    rig.worker("--concurrency", 2)
    job = rig.queue.enqueue(jobs.gated, "running")
    journal.wait("start")
    wait_for(lambda: replica.client.hget(job.key, "status") == b"started")

    master.kill()
    # Not asked of the replica, whose clients a promotion cuts off.
    wait_for(lambda: sentinel.client.sentinel_master("mymaster")["port"] == replica.port)
    rig.use(replica)

    assert_runs_jobs(rig)
    journal.open()
    rig.wait_status("finished", rig.queue.fetch_job(job.id))
    assert len(journal.entries("start", "running")) == 1
