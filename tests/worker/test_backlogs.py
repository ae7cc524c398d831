"""A worker in a backlog of short jobs, where it sends each turn before the last has come back."""

import itertools
import random
import re
import time
from collections import Counter

import pytest

from support import jobs
from support.proxy import Cut, Proxy
from support.waiting import wait_for

COUNT = 3000
pytestmark = pytest.mark.parametrize("function", [jobs.note, jobs.note_async])


@pytest.fixture
def backlog(queue, function):
    return queue.enqueue_many([queue.prepare_data(function, [str(number)]) for number in range(COUNT)])


def assert_each_ran_once(rig):
    assert Counter(rig.journal.names("start")) == Counter(map(str, range(COUNT)))
    assert rig.redis.zcard("rq:finished:default") == COUNT
    assert int(rig.redis.hget("rq:dq:v1:stats:default", "finished")) == COUNT
    assert rig.leftovers() == []


@pytest.mark.parametrize("hook", ["on_request", "on_reply"])
def test_cut_connections_repeat_no_job(rig, backlog, hook):
    dice, cuts = random.Random(1), []

    def cut_some_batches(data):
        # The checks at a worker's start are as long, and a burst gives up if those fail.
        is_batch = len(data) > 3000 and (hook == "on_reply" or b'"execution":"' in data)
        if is_batch and len(cuts) < 8 and dice.random() < 0.15:
            cuts.append(data)
            raise Cut

    with Proxy(rig.server.port, **{hook: cut_some_batches}) as proxy:
        rig.burst("--concurrency", 32, "--quiet", env={"RQ_REDIS_URL": proxy.url})

    assert len(cuts) == 8
    assert_each_ran_once(rig)


def test_a_turn_is_sent_while_the_last_one_s_reply_is_on_its_way(rig, backlog):
    unanswered, at_once = set(), set()

    def note_turns(data):
        unanswered.update(re.findall(rb'"number":(\d+),"requests"', data))
        at_once.add(len(unanswered))

    def delay(data):
        if turns := re.findall(rb"\r\nnumber\r\n:(\d+)\r\n", data):
            time.sleep(0.03)  # the network
            unanswered.difference_update(turns)

    with Proxy(rig.server.port, on_request=note_turns, on_reply=delay) as proxy:
        rig.burst("--concurrency", 32, "--quiet", env={"RQ_REDIS_URL": proxy.url})

    assert max(at_once) == 2
    assert_each_ran_once(rig)


def test_a_drain_loses_no_claim_that_is_on_its_way(rig, backlog):
    worker = rig.command("worker", "--concurrency", 32, "--quiet")
    wait_for(lambda: rig.redis.zcard("rq:finished:default") > 200)
    worker.stop()
    rig.burst("--concurrency", 32, "--quiet")

    assert_each_ran_once(rig)


def test_max_jobs_counts_the_claims_that_are_on_their_way(rig, backlog):
    rig.burst("--concurrency", 32, "--quiet", "--max-jobs", 1000)

    assert len(rig.journal.entries("start")) == 1000
    assert len(rig.queue) == COUNT - 1000


def test_no_more_are_started_at_once_than_it_has_slots(rig, backlog):
    rig.burst("--concurrency", 32, "--quiet")

    results = [rig.redis.xrange(f"rq:results:{job.id}")[-1][1] for job in backlog]
    changes = [(float(each[b"execution_started_at"]), 1) for each in results]
    changes += [(float(each[b"execution_ended_at"]), -1) for each in results]
    assert max(itertools.accumulate(change for _, change in sorted(changes))) == 32
