"""The kinds of Redis that people run."""

import ssl
from datetime import timedelta

import pytest
import trustme
from rq import Callback

from support import jobs
from support.servers import free_port
from support.waiting import wait_for

PASSWORD = "p@ss/w#rd?$(x)"
QUOTED_PASSWORD = "p%40ss%2Fw%23rd%3F%24%28x%29"


def assert_runs_jobs(rig):
    soon = timedelta(milliseconds=50)
    plain = rig.queue.enqueue_in(soon, jobs.note, "plain")
    rich = rig.queue.enqueue_in(soon, jobs.note, "rich", on_success=Callback(jobs.on_success))
    rig.wait_status("finished", plain, rich)


def assert_no_password(*texts):
    for text in texts:
        assert "w#rd" not in text
        assert "w%23rd" not in text


@pytest.fixture
def tls(rig):
    """The lines that give a Redis TLS with a private CA, and the options for our own client."""
    authority = trustme.CA()
    ca, pem = rig.folder / "ca.pem", rig.folder / "server.pem"
    authority.cert_pem.write_to_path(ca)
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)
    files = [f"tls-ca-cert-file {ca}", f"tls-cert-file {pem}", f"tls-key-file {pem}"]
    config = ["port 0", "tls-port {port}", "tls-auth-clients no", "tls-replication yes", *files]
    return config, {"ssl": True, "ssl_ca_certs": str(ca), "ssl_cert_reqs": ssl.CERT_REQUIRED}


@pytest.mark.slow
@pytest.mark.parametrize("program", ["valkey-server", "redis-server@7.0"])
def test_jobs_run_and_are_handed_back_on(rig, journal, program):
    rig.use(rig.start_redis(program=program))
    worker = rig.worker("--with-timer", "--grace-period", 4)
    assert_runs_jobs(rig)
    job = rig.queue.enqueue(jobs.gated, "slow")
    journal.wait("start", "slow")
    worker.stop()
    assert rig.queue.job_ids == [job.id]


@pytest.mark.parametrize("given", ["in the URL", "in a variable"])
def test_a_password(rig, given):
    rig.use(rig.start_redis(f'requirepass "{PASSWORD}"', password=PASSWORD))
    env = {"RQ_DELAYED_REDIS_PASSWORD": PASSWORD}
    if given == "in the URL":
        env = {"RQ_REDIS_URL": rig.server.url.replace("//", f"//:{QUOTED_PASSWORD}@") + "\n"}
    worker = rig.worker("--with-timer", "--verbose", env=env)
    assert_runs_jobs(rig)
    assert_no_password(worker.log)


def test_an_acl_user_confined_to_rqs_keys(rig):
    rig.redis.execute_command(
        *["ACL", "SETUSER", "shop", "on", ">secret", "~rq:*", "&rq:*", "+@all", "-@dangerous", "+info"]
    )
    worker = rig.worker("--with-timer", "--url", rig.server.url.replace("//", "//shop:secret@"))
    assert_runs_jobs(rig)
    assert "WARNING" not in worker.log


def test_a_wrong_password_is_named_and_ends_no_process(rig):
    rig.use(rig.start_redis("requirepass right", password="right"))
    env = {"RQ_DELAYED_REDIS_PASSWORD": PASSWORD}
    worker, timer = rig.command("worker", env=env, http=True), rig.timer(env=env, http=True)
    for process, path in ((worker, "/readyz"), (timer, "/load")):
        process.wait_for_log("Redis refused the user or password")
        status, body = process.get(path)
        assert (status, process.get("/healthz")[0]) == (503, 200)
        assert "refused the user or password" in body["error"]
        assert_no_password(process.log, body["error"])

    rig.redis.config_set("requirepass", PASSWORD)
    assert_runs_jobs(rig)


@pytest.mark.parametrize(
    "url", [f"redis://:{PASSWORD}@127.0.0.1", "redis://u:1/w#rd@127.0.0.1", "127.0.0.1:6379"]
)
def test_a_url_that_cannot_be_read_is_refused_without_quoting_it(rig, url):
    worker = rig.command("worker", env={"RQ_REDIS_URL": url})
    assert worker.exit_code() == 1
    assert worker.log.startswith("Error: the Redis URL can't be read")
    assert_no_password(worker.log)


def test_tls_with_a_private_ca(rig, tls):
    config, client_options = tls
    rig.use(rig.start_redis(*config, **client_options))
    url = rig.server.url.replace("redis:", "rediss:")

    untrusting = rig.command("worker", "--burst", "--url", url)
    assert untrusting.exit_code() == 1
    assert "certificate verify failed" in untrusting.log

    rig.worker("--with-timer", "--url", url, "--redis-ca-file", client_options["ssl_ca_certs"])
    assert_runs_jobs(rig)


@pytest.mark.slow
def test_a_running_job_survives_a_sentinel_failover(rig, journal, tls):
    config, client_options = tls
    data = [*config, "requirepass data", "masterauth data", "repl-diskless-sync-delay 0"]
    master = rig.start_redis(*data, password="data", **client_options)
    replica = rig.start_redis(*data, f"replicaof 127.0.0.1 {master.port}", password="data", **client_options)
    wait_for(lambda: replica.client.info()["master_link_status"] == "up")
    watch = [
        f"monitor main 127.0.0.1 {master.port} 1",
        "auth-pass main data",
        "down-after-milliseconds main 2000",
    ]
    lines = [*config, "requirepass watch", *(f"sentinel {line}" for line in watch)]
    sentinel = rig.start_redis(*lines, flags=["--sentinel"], password="watch", **client_options)
    wait_for(lambda: [r["master-link-status"] for r in sentinel.client.sentinel_slaves("main")] == ["ok"])

    rig.use(master)
    rig.env |= {
        "RQ_REDIS_URL": "",
        "RQ_DELAYED_SENTINELS": f"127.0.0.1:{free_port()} 127.0.0.1:{sentinel.port}",
        "RQ_DELAYED_SENTINEL_MASTER": "main",
        "RQ_DELAYED_SENTINEL_PASSWORD": "watch",
        "RQ_DELAYED_REDIS_PASSWORD": "data",
        "RQ_DELAYED_REDIS_CA_FILE": client_options["ssl_ca_certs"],
    }
    rig.timer()
    rig.worker("--concurrency", 2)
    job = rig.queue.enqueue(jobs.gated, "running")
    journal.wait("start")
    wait_for(lambda: replica.client.hget(job.key, "status") == b"started")

    master.kill()
    # Not asked of the replica, whose clients a promotion cuts off.
    wait_for(lambda: sentinel.client.sentinel_master("main")["port"] == replica.port)
    rig.use(replica)

    assert_runs_jobs(rig)
    journal.open()
    rig.wait_status("finished", rig.queue.fetch_job(job.id))
    assert len(journal.entries("start", "running")) == 1


CLUSTER_PRODUCER = """
import sys
from datetime import timedelta
from redis import Redis
from rq import Callback
from rq_delayed import DelayedQueue
from support import jobs
queue = DelayedQueue(connection=Redis.from_url(sys.argv[1]))
queue.enqueue_in(timedelta(milliseconds=50), jobs.gated, sys.argv[2], job_id=sys.argv[2])
queue.enqueue(jobs.note, "rich", on_success=Callback(jobs.on_success), depends_on=sys.argv[2])
"""


def start_cluster_node(rig):
    bus_port = free_port()
    config = ["cluster-enabled yes", f"cluster-port {bus_port}", "repl-diskless-sync-delay 0"]
    node = rig.start_redis(*config, "cluster-node-timeout 3000")
    node.bus_port, node.cluster = bus_port, lambda *args: node.client.execute_command("CLUSTER", *args)
    return node


@pytest.mark.slow
@pytest.mark.newest_rq
def test_redis_cluster_through_a_hash_tag_and_a_failover(rig, journal):
    seed, owner, replica = nodes = [start_cluster_node(rig) for _ in range(3)]
    slot = seed.cluster("KEYSLOT", "{shop}")
    owner.cluster("ADDSLOTS", slot)
    seed.cluster("ADDSLOTSRANGE", 0, slot - 1, slot + 1, 16383)
    for node in (owner, replica):
        node.cluster("MEET", "127.0.0.1", seed.port, seed.bus_port)
    wait_for(lambda: all(b"cluster_state:ok" in node.cluster("INFO") for node in nodes))
    replica.cluster("REPLICATE", owner.cluster("MYID"))
    wait_for(lambda: replica.client.info().get("master_link_status") == "up")
    # A node ignores a failover by a replica that gossip hasn't told it of yet.
    wait_for(lambda: all(b"slave" in node.cluster("NODES") for node in nodes))
    rig.env |= {"RQ_REDIS_URL": seed.url, "RQ_KEY_PREFIX": "{shop}"}
    rig.timer()
    rig.worker("--concurrency", 2)
    assert rig.python("-c", CLUSTER_PRODUCER, owner.url, "before").exit_code() == 0
    journal.wait("start", "before")

    replica.cluster("FAILOVER")
    wait_for(lambda: replica.client.info()["role"] == "master")
    assert rig.python("-c", CLUSTER_PRODUCER, replica.url, "after").exit_code() == 0
    journal.open()

    journal.wait("success callback", count=2)
    assert sorted(journal.names("start")) == ["after", "before", "rich", "rich"]


@pytest.mark.parametrize("command", ["worker", "timer"])
@pytest.mark.parametrize(
    ("config", "program", "cause"),
    [
        pytest.param((), "redis-server@6.2", "is too old", marks=pytest.mark.slow),
        (("cluster-enabled yes", "cluster-port {bus}"), "redis-server", "needs a hash tag in the key prefix"),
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
