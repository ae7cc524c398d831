"""A timeout counts silence, so a transfer may take as long as it needs."""

import os
import threading
from contextlib import ExitStack
from tempfile import TemporaryDirectory

import pytest

from support.deployments import Authority, start_cluster_node, start_sentinel
from support.links import SlowLink
from support.waiting import wait_for

# At this rate a megabyte takes longer than the timeout. Much of it fits in a TCP socket's send
# buffer, so the worker is already waiting for the reply while that has yet to leave.
RATE, MEGABYTE = 200_000, 1_000_000


@pytest.fixture
def slow_link(rig):
    with ExitStack() as stack:
        yield lambda rate=RATE, **options: stack.enter_context(SlowLink(rig.server.port, rate, **options))


def assert_records_a_result_of(size, rig, *flags):
    job = rig.queue.enqueue(os.urandom, size)
    # A request that we gave up on may still arrive. Only the next job shows that the worker heard the reply.
    next_job = rig.queue.enqueue(os.getpid)
    rig.worker(*flags)
    rig.wait_status("finished", job, next_job, timeout=45)
    assert len(job.return_value()) == size


def assert_sent_once(size, link):
    stored = size * 4 / 3  # in base64
    assert stored < link.bytes_to_redis < 2 * stored  # our scripts go over the link too


@pytest.mark.parametrize("megabytes", [1, 16])
def test_a_result_that_takes_longer_than_the_timeout_is_recorded(rig, slow_link, megabytes):
    link = slow_link(megabytes * RATE)
    assert_records_a_result_of(megabytes * MEGABYTE, rig, "--url", link.url)
    assert_sent_once(megabytes * MEGABYTE, link)


def test_a_slow_result_over_tls(rig, slow_link):
    authority = Authority(rig.folder)
    rig.use(rig.start_redis(*authority.config(), **authority.client))
    link = slow_link()
    url = link.url.replace("redis:", "rediss:")
    assert_records_a_result_of(MEGABYTE, rig, "--url", url, "--redis-ca-file", authority.file)
    assert_sent_once(MEGABYTE, link)


def test_a_slow_result_over_a_unix_socket(rig, slow_link):
    with TemporaryDirectory() as folder:  # the test's own folder has too long a path for a socket
        link = slow_link(path=f"{folder}/link")
        assert_records_a_result_of(MEGABYTE, rig, "--url", f"unix://{folder}/link")
    assert_sent_once(MEGABYTE, link)


def test_a_slow_result_through_sentinel(rig, slow_link):
    link = slow_link()
    sentinel = start_sentinel(rig, link.port)
    assert_records_a_result_of(MEGABYTE, rig, "--sentinel", f"127.0.0.1:{sentinel.port}")
    assert_sent_once(MEGABYTE, link)


@pytest.mark.newest_rq
def test_a_slow_result_to_a_cluster(rig, slow_link):
    rig.use(node := start_cluster_node(rig))
    node.cluster("ADDSLOTSRANGE", 0, 16383)
    link = slow_link()
    node.client.config_set("cluster-announce-port", link.port)
    wait_for(lambda: b"cluster_state:ok" in node.cluster("INFO"))
    rig.env["RQ_KEY_PREFIX"] = "{shop}"
    for size in (MEGABYTE, 1):
        assert rig.stock("enqueue", "os.urandom", f":{size}").exit_code() == 0
    rig.worker()
    wait_for(lambda: node.client.zcard("{shop}:finished:default") == 2, 45)
    assert_sent_once(MEGABYTE, link)


def test_arguments_that_take_longer_than_the_timeout_arrive(rig, slow_link):
    job = rig.queue.enqueue(len, os.urandom(MEGABYTE))
    rig.command("worker", "--url", slow_link().url)
    rig.wait_status("finished", job, timeout=45)
    assert job.return_value() == MEGABYTE


@pytest.mark.parametrize("megabytes", [1, 16])
def test_a_link_that_stalls_in_the_middle_of_a_result_is_replaced(rig, slow_link, megabytes):
    carried, stalled, test_over = [], threading.Event(), threading.Event()

    def stall_once(data):
        carried.append(len(data))
        if sum(carried) > MEGABYTE / 2 and not stalled.is_set():
            stalled.set()
            test_over.wait()

    try:
        link = slow_link(100 * MEGABYTE, on_request=stall_once)
        assert_records_a_result_of(megabytes * MEGABYTE, rig, "--url", link.url)
        assert stalled.is_set()
    finally:
        test_over.set()
