"""Batches against a model that only knows how each member stands, under our operations and stock RQ's.

STEPS and SEED are as in test_model.py.
"""

import os
import random
from collections import Counter
from dataclasses import dataclass, field
from datetime import timedelta

import pytest
from rq import Retry, SimpleWorker
from rq.job import Job

from rq_delayed import BatchClosedError
from rq_delayed.api import members
from rq_delayed.model.outcomes import Kind, Outcome
from rq_delayed.store import scripts
from rq_delayed.store.batches.batches import sweep_all
from rq_delayed.store.jobs import changes
from rq_delayed.store.jobs.commits import commit_request
from rq_delayed.store.leases.lease import Cause, close_lease
from support.flow import Stage

STEPS, SEED = int(os.environ.get("STEPS", "4000")), int(os.environ.get("SEED", "0"))
STEPS_PER_EPISODE, KEEP_SECONDS = 100, 10**6
LIVE = ("waiting", "running")


@dataclass
class Member:
    id: str
    state: str = "waiting"  # or running, or as the batch counts it
    is_unseen: bool = False  # RQ has requeued it, and nothing of ours has looked since
    is_gone: bool = False


@dataclass
class Modelled:
    batch: object
    block: str = "open"  # or sealed or abandoned
    is_canceled: bool = False
    members: list = field(default_factory=list)
    called_back: set = field(default_factory=set)


def work(fails):
    if fails:
        raise ValueError


class Walk:
    def __init__(self, stage, seed, monkeypatch):
        self.stage, self.queue, self.random, self.monkeypatch = (
            stage,
            stage.queue,
            random.Random(seed),
            monkeypatch,
        )
        self.batches, self.by_id, self.claims, self.log, self.seen = [], {}, {}, [], Counter()

    def step(self):
        ours = [
            self.open,
            self.leave,
            self.crash,
            self.withdraw,
            self.requeue,
            self.cancel_batch,
            self.add_as_member,
        ]
        stock = [self.stock_withdraw, self.stock_requeue, self.stock_run, self.expire]
        often = [self.add, self.claim, self.end, self.end, self.promote, self.sweep, self.leave]
        operation = self.random.choice(ours + stock + often * 3)
        self.log.append(operation.__name__)
        operation()
        self.check()

    def pick(self, things):
        things = list(things)
        picked = self.random.choice(things) if things else None
        self.log[-1] += f" {getattr(picked, 'id', '')}"
        return picked

    def member(self, *states):
        return self.pick(each for each, _ in self.by_id.values() if each.state in states and not each.is_gone)

    def open(self):
        if sum(each.block == "open" for each in self.batches) < 2:
            number = len(self.batches)
            callbacks = {
                f"on_{name}": self.queue.prepare_data("a.b", [number, name])
                for name in ("complete", "success")
            }
            batch = self.queue.batch(**callbacks, callback_queue="callbacks", keep=KEEP_SECONDS)
            self.batches.append(Modelled(batch.__enter__()))
            for _ in range(self.random.randrange(4)):
                self._add(self.batches[-1])

    def leave(self):
        if modelled := self.pick(each for each in self.batches if each.block == "open"):
            modelled.block = self.random.choice(["sealed"] * 5 + ["abandoned"])
            modelled.batch.__exit__(KeyError if modelled.block == "abandoned" else None)

    def add(self):
        if modelled := self.pick(each for each in self.batches if each.block != "abandoned"):
            self._add(modelled, is_refused=modelled.block == "sealed")

    def add_as_member(self):
        if member := self.member("running"):
            with self.monkeypatch.context() as patch:
                patch.setattr(members, "get_current_job", lambda: member)
                self._add(self.by_id[member.id][1])

    def _add(self, modelled, is_refused=False):
        member, batch = Member(f"job-{len(self.by_id)}"), modelled.batch
        options = {
            "job_id": member.id,
            "args": [self.random.random() < 0.3],
            "retry": self.random.choice([None, Retry(1)]),
        }
        add = self.random.choice(
            [
                lambda: batch.enqueue(work, **options),
                lambda: batch.enqueue_in(timedelta(0), work, **options),
                lambda: batch.enqueue_many([batch.prepare_data(work, **options)]),
            ]
        )
        if is_refused or modelled.is_canceled:
            with pytest.raises(BatchClosedError):
                add()
        else:
            add()
            modelled.members.append(member)
            self.by_id[member.id] = member, modelled

    def promote(self):
        self.stage.wait(100)
        self.stage.tick()

    def claim(self):
        for claim in self.stage.claim(self.random.randint(1, 3)):
            member, modelled = self.by_id[claim.job_id]
            assert (member.state, modelled.is_canceled) == ("waiting", False)
            member.state, member.is_unseen, self.claims[member.id] = "running", False, claim

    def end(self):
        if not (job_id := self.pick(self.claims)):
            return
        kind, how = self.random.choice(
            [
                *[(Kind.FINISHED, {"keep": 10**7})] * 4,
                (Kind.FINISHED, {"keep": 0}),
                (Kind.FAILED, {"keep": 10**7}),
                (Kind.STOPPED, {"keep": 10**7}),
                (Kind.RETRIED, {}),
                (Kind.SNOOZED, {"delay": 10}),
            ]
        )
        self.log[-1] += f" {job_id} {kind} {how}"
        request = commit_request(self.claims.pop(job_id), Outcome(kind=kind, ended=self.stage.now, **how))
        self.stage.lease.round_trip(requests=[request])
        member = self.by_id[job_id][0]
        if member.state == "running":
            member.state = {"finished": "finished", "failed": "failed", "stopped": "failed"}.get(
                kind, "waiting"
            )
        elif member.state == "unknown":
            member.state = "canceled"  # its worker has found it gone

    def crash(self):
        close_lease(self.stage.session, self.stage.lease.id, Cause.INTERRUPTED, "")
        self.stage.lease, self.claims = self.stage.worker(), {}
        for member, _ in self.by_id.values():
            member.state = "waiting" if member.state == "running" else member.state

    def withdraw(self):
        if member := self.member("waiting"):
            member.is_gone = self.random.random() < 0.5
            change = changes.delete if member.is_gone else changes.cancel
            assert change(self.stage.session, changes.Chunk("scheduled", "default", [member.id])) == 1
            member.state, member.is_unseen = "canceled", False

    def cancel_batch(self):
        if self.random.random() < 0.3 and (modelled := self.pick(self.batches)):
            self.sweep()
            has_ended = modelled.block == "sealed" and not any(
                each.state in LIVE for each in modelled.members
            )
            modelled.batch.cancel()
            modelled.is_canceled |= not has_ended

    def requeue(self):
        if modelled := self.pick(
            each
            for each in self.batches
            if not each.is_canceled and any(m.state == "failed" for m in each.members)
        ):
            self.sweep()
            failed = [member for member in modelled.members if member.state == "failed"]
            assert modelled.batch.requeue_failed() == len(failed)
            for member in failed:
                member.state = "waiting"

    def stock_withdraw(self):
        self.sweep()
        if member := self.member(*LIVE):
            job, member.is_gone = Job.fetch(member.id, self.stage.redis), self.random.random() < 0.5
            job.delete() if member.is_gone else job.cancel()
            member.state = "unknown" if member.is_gone else "canceled"

    def expire(self):
        self.sweep()
        if member := self.member("waiting"):
            self.stage.redis.delete(f"rq:job:{member.id}")  # as its ttl does
            member.state, member.is_gone = "unknown", True

    def stock_requeue(self):
        if member := self.member("failed"):
            Job.fetch(member.id, self.stage.redis).requeue()
            member.state, member.is_unseen = "waiting", True

    def stock_run(self):
        self.queue.get_jobs()  # which drops the ids of jobs that are gone
        if ids := self.queue.job_ids:
            member = self.by_id[ids[0]][0]
            SimpleWorker(["default"], connection=self.stage.redis).work(
                burst=True, max_jobs=1, logging_level="CRITICAL"
            )
            status = Job.fetch(member.id, self.stage.redis).get_status()
            member.state = status.value if status in ("finished", "failed") else "waiting"

    def sweep(self):
        sweep_all(self.stage.session)
        self.check()
        for modelled in self.batches:
            states = Counter("pending" if each.state in LIVE else each.state for each in modelled.members)
            counts = vars(modelled.batch.counts)
            assert (counts.pop("total"), Counter(counts)) == (len(modelled.members), states)
            for member in modelled.members:
                member.is_unseen = False
            if modelled.block == "sealed" and not states["pending"]:
                assert "complete" in modelled.called_back
                assert ("success" in modelled.called_back) == (
                    set(+states) <= {"finished"} and not modelled.is_canceled
                )

    def check(self):
        for member, modelled in self.by_id.values():  # a canceled batch cancels these as it meets them
            is_met = modelled.is_canceled and member.state == "waiting"
            if is_met and self.stage.redis.hget(f"rq:job:{member.id}", "status") == b"canceled":
                member.state = "canceled"
        while job_id := self.stage.redis.lpop("rq:queue:callbacks"):
            number, name = Job.fetch(job_id.decode(), self.stage.redis).args
            modelled = self.batches[number]
            assert (modelled.block, name in modelled.called_back) == ("sealed", False)
            modelled.called_back.add(name)
            self.seen[name] += 1
            for member in modelled.members:
                assert (
                    member.state == "finished"
                    if name == "success"
                    else member.state not in LIVE or member.is_unseen
                )

    def finish(self):
        for modelled in self.batches:
            while modelled.block == "open":
                self.leave()
        self.crash()
        while self.member("waiting"):
            self.withdraw()
        self.sweep()
        self.stage.wait(KEEP_SECONDS + 100)
        sweep_all(self.stage.session)
        assert self.stage.redis.keys("*batch*") == []


@pytest.mark.timeout(120 + STEPS // 20)
@pytest.mark.filterwarnings("ignore")
def test_each_batch_calls_back_once_and_never_early(rig, monkeypatch):
    seen = Counter()
    monkeypatch.setattr(scripts, "test_clock", None)
    monkeypatch.setattr(SimpleWorker, "_install_signal_handlers", lambda _: None)
    monkeypatch.setattr(SimpleWorker, "subscribe", lambda _: None)
    for seed in range(SEED, SEED + max(1, STEPS // STEPS_PER_EPISODE)):
        rig.redis.flushall()
        walk = Walk(Stage(rig), seed, monkeypatch)
        try:
            for _ in range(STEPS_PER_EPISODE):
                walk.step()
            walk.finish()
        except BaseException as error:
            error.add_note("\n  ".join([f"With SEED={seed}, after these steps:", *walk.log]))
            raise
        seen += walk.seen
    assert STEPS < 1000 or seen["complete"] > seen["success"] > STEPS // 500
