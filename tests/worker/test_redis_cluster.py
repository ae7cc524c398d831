"""Redis Cluster, with every key in one slot."""

import pytest
from redis import ResponseError

from rq_delayed.logs.outages import Trouble
from rq_delayed.store.errors import describe, is_permanent
from rq_delayed.store.leases.lease import renew_leases
from rq_delayed.store.session import Session
from support.deployments import Authority, form_cluster, start_cluster_node
from support.waiting import wait_for

pytestmark = pytest.mark.newest_rq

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


@pytest.mark.slow
def test_redis_cluster_through_a_hash_tag_and_a_failover(rig, journal):
    seed, owner, replica = nodes = [start_cluster_node(rig) for _ in range(3)]
    form_cluster(*nodes)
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
    timer = rig.timer("other", http=True)
    assert wait_for(lambda: timer.get("/load")[1].get("memory"))["used"] > 0


def assert_runs_a_job(rig, journal):
    assert rig.command("enqueue", "support.jobs.note", "found").exit_code() == 0
    rig.burst("--with-timer")
    assert journal.names("end") == ["found"]


def use_tls_cluster(rig, *, owner_name):
    """The URL says localhost, and the nodes announce 127.0.0.1."""
    authority = Authority(rig.folder)
    seed = start_cluster_node(rig, *authority.config("localhost"), **authority.client)
    form_cluster(seed, start_cluster_node(rig, *authority.config(owner_name), **authority.client))
    rig.env |= {
        "RQ_REDIS_URL": f"rediss://localhost:{seed.port}",
        "RQ_KEY_PREFIX": "{shop}",
        "RQ_DELAYED_REDIS_CA_FILE": authority.file,
    }


@pytest.mark.parametrize("name", ["localhost", "127.0.0.1"])
def test_a_nodes_certificate_may_name_the_urls_host_or_its_own_address(rig, journal, name):
    use_tls_cluster(rig, owner_name=name)
    assert_runs_a_job(rig, journal)


def test_a_node_whose_certificate_names_neither_is_refused(rig):
    use_tls_cluster(rig, owner_name="other.invalid")
    worker = rig.command("worker", "--burst")
    assert worker.exit_code() == 1
    assert "certificate is not valid for" in worker.log


def test_the_slot_is_found_by_a_user_who_may_not_run_cluster_commands(rig, journal):
    seed, _ = nodes = [start_cluster_node(rig, "user shop on >secret ~* &* +@all -cluster") for _ in range(2)]
    form_cluster(*nodes)
    rig.env |= {"RQ_REDIS_URL": seed.url.replace("//", "//shop:secret@"), "RQ_KEY_PREFIX": "{shop}"}
    assert_runs_a_job(rig, journal)


def test_a_server_that_hides_its_shards_gets_the_advice_on_hash_tags(rig):
    node = start_cluster_node(rig, 'rename-command INFO ""')
    node.cluster("ADDSLOTSRANGE", 0, 16383)
    wait_for(lambda: b"cluster_state:ok" in node.cluster("INFO"))
    with pytest.raises(ResponseError) as refused:
        renew_leases(Session(node.client, Trouble()), [])
    assert "needs a hash tag" in describe(refused.value)
    assert not is_permanent(refused.value)


def test_a_slot_that_is_being_moved_is_named_and_outlasted(rig, journal):
    seed, owner = nodes = [start_cluster_node(rig) for _ in range(2)]
    form_cluster(*nodes)
    rig.env |= {"RQ_REDIS_URL": seed.url, "RQ_KEY_PREFIX": "{shop}"}
    worker = rig.worker()
    slot = owner.cluster("KEYSLOT", "{shop}")
    owner.cluster("SETSLOT", slot, "MIGRATING", seed.cluster("MYID"))
    worker.wait_for_log("is being moved")
    owner.cluster("SETSLOT", slot, "STABLE")
    assert rig.command("enqueue", "support.jobs.note", "after").exit_code() == 0
    journal.wait("end", "after")
