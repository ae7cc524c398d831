"""Takes jobs of every kind through the store in one process, a call at a time."""

import random
import re
from collections import Counter
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from types import SimpleNamespace

from redis import Redis
from rq import Queue

from rq_delayed import DelayedQueue
from rq_delayed.model.outcomes import Kind, Outcome, Result, ResultType
from rq_delayed.store.checkpoints.saving import save_checkpoints
from rq_delayed.store.failures import index as failure_index
from rq_delayed.store.flow import rules as flows
from rq_delayed.store.jobs import changes, large_values, promotion
from rq_delayed.store.jobs.changes import Chunk
from rq_delayed.store.jobs.commits import Answer, commit_request
from rq_delayed.store.leases import recovery
from rq_delayed.store.leases.lease import (
    Cause,
    Lease,
    Terms,
    beat_jobs,
    close_lease,
    renew_leases,
    vacate_lease,
)
from rq_delayed.store.leases.round_trips import Next
from rq_delayed.store.load.history import HistoryRound
from rq_delayed.store.versions.records import renew_version
from support.flow import Stage

QUEUES = ["default"]
LARGE = random.Random(0).randbytes(40_000)
# How a job's first attempt ends. Any other finishes.
FIRST_ATTEMPTS = {
    "retried": {"kind": Kind.RETRIED, "trace": "ValueError: once"},
    "retried-later": {"kind": Kind.RETRIED, "delay": 2},
    "snoozed": {"kind": Kind.SNOOZED, "delay": 2, "hold": "key"},
    "failed": {"kind": Kind.FAILED, "trace": "ValueError: no", "error": "ValueError: no"},
}
WITHDRAWN = ("canceled", "deleted", "canceled-running")


def documented_acl():
    manual = (Path(__file__).parents[2] / "docs/reference/redis.md").read_text()
    return re.search(r"An ACL user needs no more than `(.*?)`", manual)[1].split()


class User:
    """A Redis user with the ACL that the manual gives."""

    def __init__(self, rig):
        self._admin = rig.redis
        self.url = rig.server.url.replace("//", "//shop:secret@")
        self.allow()
        self.redis = Redis.from_url(self.url)

    def allow(self, *changed):
        self._admin.execute_command(
            "ACL", "SETUSER", "shop", "reset", "on", ">secret", *documented_acl(), *changed
        )


class Workload:
    """`step` makes each call of the store, and returns its result. Results are kept for `seconds`."""

    def __init__(self, admin, redis, *, seed, step=lambda call: call(), seconds=500):
        self._admin, self._redis, self._step, self._seconds = admin, redis, step, seconds
        self._random, self._queue = random.Random(seed), DelayedQueue(connection=redis)
        self._stage = Stage(SimpleNamespace(redis=redis, queue=self._queue))
        self._session, self._leases = self._stage.session, 0
        self.ids, self.attempts, self.finished = [], Counter(), Counter()

    def run(self):
        self._admin.sadd("rq:queues", "rq:queue:default")  # which RQ's enqueue does ahead of its transaction
        self._lose_workers()
        self._produce()
        self._change_by_hand()
        lease = self._open()
        self._work(lease)
        self._do(failure_index.survey, self._session, QUEUES)
        self._do(failure_index.mend, self._session, "default", 10)
        assert self._do(changes.requeue, self._session, Chunk("failed", "default", ["failed"])) == 1
        self._work(lease)
        self._do(HistoryRound(self._session).note, QUEUES)
        self._do(close_lease, self._session, lease.id, Cause.UNSTARTED, "")

    def assert_each_job_ended_once(self):
        wanted = dict.fromkeys(set(self.ids) - set(WITHDRAWN), 1)
        assert self.finished == wanted
        assert self.attempts == wanted | dict.fromkeys(FIRST_ATTEMPTS, 2)
        queue = Queue(connection=self._admin)
        assert set(queue.finished_job_registry.get_job_ids(cleanup=False)) == set(wanted)
        assert {self._admin.hget(f"rq:job:{job_id}", "status") for job_id in wanted} == {b"finished"}
        assert set(queue.canceled_job_registry.get_job_ids(cleanup=False)) == {"canceled", "canceled-running"}
        places = ("queue", "scheduled", "wip", "deferred", "failed", "dq:v1:turns", "dq:v1:suspects")
        assert [place for place in places if self._admin.exists(f"rq:{place}:default")] == []

    def _do(self, function, *args, **kwargs):
        return self._step(partial(function, *args, **kwargs))

    def _add(self, job_id, *args, key=None, delay=None, **options):
        queue = self._queue.with_key(key) if key else self._queue
        due = datetime.fromtimestamp(self._stage.now + (delay or 0), UTC)
        enqueue = partial(queue.enqueue_at, due) if delay else queue.enqueue
        self._do(enqueue, "app.work", *args, job_id=job_id, ttl=self._seconds, **options)
        self.ids.append(job_id)

    def _open(self):
        self._leases += 1
        name = f"lease{self._leases}"
        terms = Terms(
            name=name, queues=QUEUES, supervisor=name, resource="app", version="v1", worker_ttl=self._seconds
        )
        lease = Lease(self._session, name, terms)
        self._do(lease.open)
        return lease

    def _lose_workers(self):
        """Jobs go back from a process that dies, from a drain, and from a worker that is lost."""
        lease = self._open()

        def start(job_id):
            self._add(job_id, at_front=True)
            [claim] = self._do(lease.round_trip, want=1, queues=QUEUES).claims
            assert claim.job_id == job_id
            return claim

        start("crashed")
        assert self._do(vacate_lease, self._session, lease.id, Cause.CRASHED, "a signal").count == 1
        claim = start("drained")
        claim.fields[b"dq:v1:checkpoint"] = b"half"
        self._do(save_checkpoints, lease, [claim], goes_back=True)
        start("canceled-running")
        assert self._do(changes.cancel, self._session, Chunk("running", "default", ["canceled-running"])) == 1
        start("lapsed")
        self._do(renew_leases, self._session, [lease.id])
        self._do(beat_jobs, self._session, lease.id)
        while not self._do(recovery.recover, self._session, "timer", QUEUES).closed:
            self._stage.wait(2.5)

    def _produce(self):
        orders = [
            *(partial(self._add, job_id, key=self._random.choice("ab")) for job_id in FIRST_ATTEMPTS),
            *(partial(self._add, job_id) for job_id in ("plain", "deleted", "postponed")),
            *(partial(self._add, job_id, delay=3) for job_id in ("scheduled", "canceled")),
            partial(self._add, "hurried", delay=3600),
            partial(self._add, "unique", delay=1, unique=True),
            partial(self._add, "large", LARGE),
        ]
        self._random.shuffle(orders)
        for order in orders:
            order()
        # From 17 parents up, those that a job still waits for are kept apart.
        parents = [f"parent{number}" for number in range(17)]
        stock = Queue(connection=self._admin)
        stock.enqueue_many([stock.prepare_data("app.work", job_id=job_id) for job_id in parents])
        stock.enqueue("app.work", job_id="child", depends_on=["plain", "large"])
        stock.enqueue("app.work", job_id="joiner", depends_on=parents)
        self.ids += [*parents, "child", "joiner"]
        self.ids.append(self._do(self._queue.debounce, "name", timedelta(0), "app.work").id)

    def _change_by_hand(self):
        self._do(self._queue.cancel, "canceled")
        self._do(self._queue.reschedule, "postponed", datetime.fromtimestamp(self._stage.now + 2, UTC))
        assert self._do(changes.delete, self._session, Chunk("waiting", "default", ["deleted"])) == 1
        assert self._do(changes.run_now, self._session, Chunk("scheduled", "default", ["hurried"])) == 1
        self._do(flows.pause, self._redis, "default", None)
        self._do(
            flows.set_limits, self._redis, "default", {"key_concurrency": 1, "concurrency": self._seconds}
        )
        self._do(flows.resume, self._redis, "default")

    def _work(self, lease):
        self._do(renew_version, self._session, "v1", resource="app", pool="", passed=False, has_trial=True)
        requests = []
        while True:
            want = self._random.randint(4, 12)
            turn = self._do(lease.round_trip, requests=requests, want=want, queues=QUEUES)
            assert turn.answers == [Answer.RECORDED] * len(requests)
            requests = [self._attempt(lease, claim) for claim in turn.claims]
            if requests or turn.next is Next.MORE:
                continue
            if not self._admin.exists("rq:scheduled:default", "rq:dq:v1:turns:default"):
                return
            self._stage.wait(2)
            self._do(promotion.promote, self._session, QUEUES)
            self._do(flows.sweep, self._session, QUEUES)
            self._do(self._stage.load, 60)

    def _attempt(self, lease, claim):
        self.attempts[claim.job_id] += 1
        how = FIRST_ATTEMPTS.get(claim.job_id) if self.attempts[claim.job_id] == 1 else None
        if how:
            keep = self._seconds if how["kind"] is Kind.FAILED else None
            return commit_request(claim, Outcome(ended=self._stage.now, keep=keep, **how))
        self.finished[claim.job_id] += 1
        result = Result(ResultType.SUCCESSFUL, LARGE if claim.left_out else b"small", self._seconds)
        outcome = Outcome(kind=Kind.FINISHED, ended=self._stage.now, keep=self._seconds, result=result)
        if not claim.left_out:
            return commit_request(claim, outcome)
        self._session.insist = self._step  # which would otherwise wait for the right
        assert self._step(lambda: large_values.fetch_left_out(self._session.redis, claim))
        return large_values.stage(self._session, claim, outcome, lease.terms)
