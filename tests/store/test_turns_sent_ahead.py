"""Two turns on their way at once, and whatever can befall them."""

import threading

import pytest
from redis import Redis, ResponseError

from rq_delayed.logs.outages import Trouble
from rq_delayed.model.attempts import Attempt
from rq_delayed.model.outcomes import Kind, Outcome, Result, ResultType
from rq_delayed.store.jobs.commits import Answer, commit_request
from rq_delayed.store.leases.lease import Lease, Terms
from rq_delayed.store.leases.round_trips import Order
from rq_delayed.store.session import Session
from rq_delayed.worker.process.batcher import Batcher, Question
from support.waiting import wait_for

HALF = 16
QUEUES = ["default"]


class Process:
    """Has run two batches, whose outcomes wait. Two more are queued."""

    def __init__(self, rig):
        self.redis, self.queue = rig.redis, rig.queue
        self.jobs = rig.queue.enqueue_many([rig.queue.prepare_data("app.work") for _ in range(4 * HALF)])
        self.session = Session(Redis.from_url(rig.server.url, socket_timeout=3), Trouble())
        self.lease = Lease(self.session, "w", Terms(name="w", queues=QUEUES, slots=2 * HALF))
        self.lease.open()
        self.batcher = Batcher(self.lease)
        self.questions = []
        for _ in range(2):
            self.send()
            self.questions += map(finished, self.batcher.receive()[0].claims)
        self.batcher.waiting += self.questions
        self.redis.config_resetstat()

    def send(self):
        self.batcher.send(want=HALF, queues=QUEUES)

    def catch_up(self):
        """Returns the ids that it claims."""
        claimed = []
        while self.batcher.waiting or self.batcher.is_in_flight:
            if not self.batcher.is_in_flight:
                self.send()
            if taken := self.batcher.receive():
                claimed += [claim.job_id for claim in taken[0].claims]
        return claimed

    def wait_until_finished(self, count):
        wait_for(lambda: self.redis.zcard("rq:finished:default") == count)

    def assert_each_is_recorded_once(self):
        assert {question.answer for question in self.questions} == {Answer.RECORDED}
        assert [len(job.results()) for job in self.jobs[: 2 * HALF]] == [1] * 2 * HALF

    @property
    def later_ids(self):
        return [job.id for job in self.jobs[2 * HALF :]]


def finished(claim):
    outcome = Outcome(
        kind=Kind.FINISHED, ended=claim.now, keep=500, result=Result(ResultType.SUCCESSFUL, None, 500)
    )
    return Question(Attempt(claim), commit_request(claim, outcome))


@pytest.fixture
def process(rig):
    return Process(rig)


def test_redis_takes_both_before_either_is_received_and_the_jobs_keep_their_order(process):
    process.send()
    assert process.batcher.may_send_ahead
    process.send()
    assert not process.batcher.may_send_ahead
    assert (process.batcher.jobs_asked_for(), process.batcher.slots_gained()) == (2 * HALF, 0)

    process.wait_until_finished(2 * HALF)

    assert process.catch_up() == process.later_ids
    process.assert_each_is_recorded_once()


def test_a_connection_that_closes_between_the_two_gives_neither_the_other_s_reply(process):
    process.send()
    process.wait_until_finished(HALF)
    process.session.redis.connection_pool.disconnect()
    process.send()
    process.wait_until_finished(2 * HALF)

    assert process.batcher.receive() is None

    assert process.batcher.waiting == process.questions
    assert sorted(process.catch_up()) == sorted(process.later_ids)
    process.assert_each_is_recorded_once()
    assert len(process.lease.round_trips.held()) == 2 * HALF


def test_an_error_leaves_no_reply_for_the_connection_s_next_user(process):
    process.redis.config_set("min-replicas-to-write", 1)
    for _ in range(2):
        process.lease.round_trips.send(Order())
    with pytest.raises(ResponseError, match="NOREPLICAS"):
        process.lease.round_trips.receive()

    wait_for(lambda: process.redis.info("clients")["connected_clients"] == 1)


def test_both_are_sent_again_after_an_error(process):
    process.redis.config_set("min-replicas-to-write", 1)
    process.send()
    process.send()
    assert process.batcher.receive() is None
    process.redis.config_set("min-replicas-to-write", 0)

    assert process.catch_up() == process.later_ids
    process.assert_each_is_recorded_once()


@pytest.mark.parametrize("is_loaded_between", [False, True])
def test_flushed_scripts_are_loaded_again_with_no_outage(process, is_loaded_between):
    process.redis.script_flush()
    process.send()
    if is_loaded_between:
        wait_for(lambda: "errorstat_NOSCRIPT" in process.redis.info("errorstats"))
        Lease(process.session, "other", Terms(name="other", queues=QUEUES)).round_trip()
    process.send()
    process.session.back_off = pytest.fail

    assert process.catch_up() == process.later_ids
    process.assert_each_is_recorded_once()


def test_both_are_recorded_while_redis_is_full(process):
    process.redis.config_set("maxmemory", 1)
    process.send()
    process.send()

    assert process.catch_up() == process.later_ids
    process.assert_each_is_recorded_once()


def test_none_is_sent_ahead_until_a_full_redis_has_room_again(process):
    """The first of two would be refused each time, and its outcomes would wait for ever."""
    process.redis.config_set("maxmemory", 1)
    process.catch_up()
    process.send()
    assert not process.batcher.may_send_ahead
    process.batcher.receive()

    process.redis.config_set("maxmemory", 0)
    process.send()
    process.batcher.receive()
    process.send()
    assert process.batcher.may_send_ahead


def test_a_refusal_on_a_new_connection_does_not_hide_that_the_turn_before_was_recorded(process):
    process.send()
    process.wait_until_finished(HALF)
    process.session.redis.connection_pool.disconnect()
    process.redis.script_flush()
    process.send()

    process.catch_up()

    process.assert_each_is_recorded_once()


def test_an_audit_ends_the_overlap_and_hands_back_no_claim_that_is_on_its_way(process):
    process.send()
    audit = threading.Thread(target=process.batcher.audit)
    audit.start()
    wait_for(lambda: not process.batcher.may_send_ahead)

    claims = process.batcher.receive()[0].claims
    audit.join()

    assert {claim.execution for claim in claims} <= process.lease.round_trips.held()
    assert len(process.queue) == HALF
