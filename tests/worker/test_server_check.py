"""What workers and timers find out about a server, and what they do if it won't tell."""

import pytest

from support import redis_users
from support.deployments import assert_runs_jobs
from support.links import WithoutInfoFields
from support.servers import free_port
from support.waiting import wait_for

NO_INFO = 'rename-command INFO ""'


@pytest.mark.parametrize("command", ["worker", "timer"])
@pytest.mark.parametrize(
    ("config", "program", "cause"),
    [
        pytest.param((), "redis-server@6.2", "is too old", marks=pytest.mark.slow),
        (("cluster-enabled yes", "cluster-port {bus}"), "redis-server", "needs a hash tag in the key prefix"),
        pytest.param((NO_INFO,), "redis-server@6.2", "is too old", marks=pytest.mark.slow),
        ((NO_INFO, "cluster-enabled yes", "cluster-port {bus}"), "redis-server", "needs a hash tag"),
        (('rename-command SCRIPT ""',), "redis-server", "needs SCRIPT LOAD, EVALSHA and TIME"),
        (('rename-command EVALSHA ""',), "redis-server", "needs SCRIPT LOAD, EVALSHA and TIME"),
        (('rename-command TIME ""',), "redis-server", "needs SCRIPT LOAD, EVALSHA and TIME"),
    ],
)
def test_a_redis_that_cannot_work_is_refused_with_the_cause(rig, command, config, program, cause):
    rig.use(rig.start_redis(*(line.format(bus=free_port()) for line in config), program=program))
    process = rig.command(command)
    assert process.exit_code() == 1
    assert cause in process.log.splitlines()[-1]
    assert "Traceback" not in process.log


def test_an_eviction_policy_is_named_in_the_log_and_in_the_load(rig):
    rig.use(rig.start_redis("maxmemory 1gb", "maxmemory-policy volatile-lru"))
    timer = rig.timer(http=True)
    for process in (timer, rig.worker()):
        process.wait_for_log("its maxmemory-policy is volatile-lru")
    wait_for(
        lambda: [warning["reason"] for warning in timer.get("/load")[1]["warnings"]] == ["EvictionPolicy"]
    )


def assert_runs_and_says(warning, rig, journal, *flags):
    worker = rig.command("worker", "--with-timer", *flags, http=True).wait_for_log(warning)
    rig.queue.enqueue(redis_users.enqueue_another, "from a job")  # for which RQ asks for the version
    assert_runs_jobs(rig)
    journal.wait("end", "from a job")
    assert [each["reason"] for each in worker.get("/load")[1]["warnings"]] == ["Unchecked"]
    info = rig.command("info", *flags)
    assert info.exit_code() == 0
    assert warning in info.log


def test_jobs_run_without_the_commands_that_hosted_servers_take_away(rig, journal):
    commands = "INFO CONFIG CLIENT COMMAND CLUSTER KEYS SCAN DEBUG MEMORY OBJECT EVAL FUNCTION ROLE WAIT ACL"
    rig.use(rig.start_redis(*(f'rename-command {command} ""' for command in commands.split())))
    assert_runs_and_says("could not check Redis's eviction policy:", rig, journal)


def test_jobs_run_without_info_and_hello(rig, journal):
    rig.use(rig.start_redis(NO_INFO, 'rename-command HELLO ""', protocol=2))
    assert_runs_and_says("could not check Redis's version, cluster mode, eviction policy:", rig, journal)


def test_jobs_run_for_a_user_who_may_not_run_info(rig, journal):
    rig.use(rig.start_redis("user shop on >secret ~rq:* &rq:* +@all -@dangerous"))
    url = rig.server.url.replace("//", "//shop:secret@")
    assert_runs_and_says("could not check Redis's eviction policy:", rig, journal, "--url", url)


@pytest.mark.parametrize("fields", ["maxmemory_policy", "maxmemory_policy redis_version cluster_enabled"])
def test_jobs_run_if_info_lacks(rig, journal, fields):
    with WithoutInfoFields(rig.server.port, *fields.split()) as proxy:
        assert_runs_and_says("could not check Redis's eviction policy:", rig, journal, "--url", proxy.url)


def test_an_eviction_policy_is_named_if_info_hides_the_limit(rig):
    rig.use(rig.start_redis("maxmemory 1gb", "maxmemory-policy volatile-lru"))
    with WithoutInfoFields(rig.server.port, "maxmemory") as proxy:
        assert "its maxmemory-policy is volatile-lru" in rig.burst("--url", proxy.url).log
