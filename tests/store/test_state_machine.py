"""Drives the store's scripts in any order, as processes that crash, freeze and lose replies would."""

import json
import sys
import time
from datetime import timedelta

import pytest
from hypothesis import seed
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test
from redis import ResponseError
from rq import RateLimit, Retry
from rq.job import Job

from rq_delayed import DelayedQueue
from rq_delayed.logs.outages import Trouble
from rq_delayed.model.claims import Claim, Termination, TerminationKind
from rq_delayed.model.outcomes import Kind, Outcome, Result, ResultType
from rq_delayed.store.jobs import promotion
from rq_delayed.store.jobs.commits import commit_request
from rq_delayed.store.leases import recovery
from rq_delayed.store.leases.lease import Cause, Lease, Terms, beat_jobs, close_lease, renew_leases
from rq_delayed.store.load.reading import read_load
from rq_delayed.store.session import Session
from rq_delayed_protocol.records import to_json
from store.invariants import Snapshot, check_job, check_limiter, check_load
from store.machines import pick, picks, quick_settings
from store.model import LIMIT, LIMIT_SLOTS, QUEUES, VERDICTS, Model, ModelJob, ModelLease
from support import jobs

new_jobs = st.tuples(st.sampled_from(QUEUES), st.booleans(), st.sampled_from([False, False, True]))
new_terms = st.fixed_dictionaries(
    {
        "slots": st.sampled_from([3, 1]),
        "on_interrupt": st.sampled_from(["requeue", "requeue", "fail"]),
    }
)


class Store(RuleBasedStateMachine):
    def __init__(self, rig, max_crashes):
        super().__init__()
        self.rig, self.redis, self.model = rig, rig.redis, Model()
        self.session, self.max_crashes = Session(rig.redis, Trouble()), max_crashes
        self.redis.connection_pool.max_connections = 10_000  # each lease keeps one
        self.redis.flushall()

    @initialize(first_jobs=st.lists(new_jobs, min_size=4, max_size=6), terms=new_terms)
    def begin(self, first_jobs, terms):
        for job in first_jobs:
            self.enqueue(job)
        self.open(terms)

    @rule(kind=new_jobs)
    def enqueue(self, kind):
        queue, limited, delayed = kind
        state = "scheduled" if delayed else "waiting"
        job = ModelJob(id=f"job-{len(self.model.jobs)}", queue=queue, state=state, limited=limited)
        self.model.jobs[job.id] = job
        limit = RateLimit(key=LIMIT, concurrency=LIMIT_SLOTS) if limited else None
        options = {"job_id": job.id, "retry": Retry(job.retries_left), "rate_limit": limit}
        producer = DelayedQueue(queue, connection=self.redis)
        if delayed:
            producer.enqueue_in(timedelta(hours=1), jobs.identity, **options)
        else:
            producer.enqueue(jobs.identity, **options)

    @rule(which=picks, falls_due=st.booleans())
    def promote(self, which, falls_due):
        job = pick([job for job in self.model.jobs.values() if job.state == "scheduled"], which)
        if job and falls_due:
            self.redis.zadd(f"rq:scheduled:{job.queue}", {job.id: time.time() - 2})
            job.state = "waiting"
        assert promotion.promote(self.session, QUEUES).promoted == bool(job and falls_due)

    @rule(which=picks, delete=st.booleans(), running=st.booleans(), it_ends=st.booleans())
    def withdraw(self, which, delete, running, it_ends):
        states = ("held", "verdict") if running else ("scheduled", "waiting")
        if job := pick([job for job in self.model.jobs.values() if job.state in states], which):
            stored = Job.fetch(job.id, self.redis)
            stored.delete() if delete else stored.cancel()
            job.state = "deleted" if delete else "canceled"
            for lease in self.model.leases:
                if it_ends and job.execution in lease.known and not lease.unconfirmed:
                    self.turn(lease, {job.execution: "finished"}, 1)

    @rule(terms=new_terms)
    def open(self, terms):
        name = f"{len(self.model.leases):016x}"
        alone = terms["slots"] == 1
        fixed = Terms(name=name, queues=QUEUES, max_crashes=self.max_crashes, takes_suspects=alone, **terms)
        self.model.leases.append(ModelLease(Lease(self.session, name, fixed)))
        self.model.leases[-1].real.open()
        self.turn(self.model.leases[-1], {}, fixed.slots)

    @rule(which=picks, again=st.booleans())
    def renew(self, which, again):
        if again and (lease := self.lease(which)).is_open:
            lease.real.open()  # as after a lost reply
        gone = renew_leases(self.session, [lease.real.id for lease in self.model.leases]).gone
        for lease in self.model.leases:
            beat_jobs(self.session, lease.real.id)
        assert gone == [lease.real.id for lease in self.model.leases if not lease.is_open]

    @rule(
        which=picks,
        ends=st.lists(st.sampled_from(["finished", "failed"]), max_size=3),
        reply_lost=st.booleans(),
    )
    def round_trip(self, which, ends, reply_lost):
        lease = self.lease(which)
        ended = lease.unconfirmed or self.outcomes(dict(zip(sorted(lease.known), ends, strict=False)))
        self.turn(lease, ended, lease.real.terms.slots - len(lease.known - set(ended)), reply_lost)

    @rule(which=picks, behind=st.integers(0, 2))
    def deliver_a_repeated_or_overtaken_turn(self, which, behind):
        if (lease := self.lease(which)).is_open:
            late = requests(dict.fromkeys(lease.held, "finished"))
            args = {"want": 3, "queues": QUEUES, "requests": late, "known": []}
            with pytest.raises(ResponseError, match="overtaken"):
                self.session.run("leases.round_trip", lease=lease.real.id, number=lease.turn - behind, **args)

    @rule(which=picks, what=picks)
    def commit_what_another_lease_holds(self, which, what):
        lease = self.lease(which)
        others = [execution for other in self.model.leases if other is not lease for execution in other.held]
        if (execution := pick(others, what)) and lease.unconfirmed is None:
            self.turn(lease, {execution: "finished"}, 0)

    @rule(which=picks, what=picks, kind=st.sampled_from(VERDICTS), twice=st.booleans())
    def give_up(self, which, what, kind, twice):
        lease = self.lease(which)
        if execution := pick(sorted(lease.known), what):
            for _ in range(1 + twice):
                held = lease.held.get(execution)
                verdict = Termination(TerminationKind((held and held.verdict) or kind), "it would not stop")
                lease.real.store_termination(execution, verdict)
            self.model.hand_back(lease, [execution], kind)
            lease.known.remove(execution)
            lease.unconfirmed = lease.unconfirmed or {}  # in doubt, so that its next turn hands that one back
            self.turn(lease, {each: end for each, end in lease.unconfirmed.items() if each != execution}, 0)

    @rule(which=picks, cause=st.sampled_from(Cause), replacement=st.none() | new_terms)
    def close(self, which, cause, replacement):
        lease = self.lease(which)
        close_lease(self.session, lease.real.id, cause, "it ended")
        # It may have been the last of our workers, and stock RQ doesn't look there.
        assert not (lease.is_open and Snapshot(self.redis, self.model)["suspects"])
        self.model.close(lease, cause, had_company=cause == Cause.LAPSED)  # its whole worker has died
        if replacement:
            self.check()
            self.open(replacement)

    @rule(which=picks, after_a_gap=st.booleans())
    def lapse_and_recover(self, which, after_a_gap):
        lease, now = self.lease(which), time.time()
        # Time passes for this lease alone, however slow the machine is.
        lapses = {each.real.id: now + (-1 if each is lease else 3600) for each in self.model.leases}
        self.redis.zadd("rq:dq:v1:leases", lapses, xx=True)
        tick = now - 60 if after_a_gap else now + 2
        self.redis.hset("rq:dq:v1:state", mapping={"tick": tick, "steady_since": now - 120})

        closed = recovery.recover(self.session, "timer", QUEUES).closed

        assert [each.worker for each in closed] == (
            [lease.real.id] if lease.is_open and not after_a_gap else []
        )
        if closed:
            self.model.close(lease, "lapsed")
        renew_leases(self.session, [lease.real.id])

    @rule(which=picks, terms=new_terms)
    def crash_and_restart(self, which, terms):
        """Verdicts and suspects take several of these, which the rules above seldom line up."""
        self.close(which, Cause.CRASHED, terms)

    def lease(self, which):
        """Closed leases act too, for as long as their processes think that they hold jobs."""
        leases = self.model.leases
        return pick([lease for lease in leases if lease.is_open or lease.known] or leases, which)

    def outcomes(self, ends):
        """What RQ's rules make of each end."""

        def outcome(job, end):
            end = "failed" if job.verdict else end
            return "retried" if end == "failed" and job.retries_left else end

        return {e: outcome(self.model.jobs[e.partition(":")[0]], end) for e, end in ends.items()}

    def turn(self, lease, finished, want, reply_lost=False):
        known = None if lease.unconfirmed is None else lease.known
        turn = lease.real.round_trip(requests=requests(finished), want=want, queues=QUEUES, known=known)
        lease.turn += 1

        assert (turn.next == "gone") == (not lease.is_open)
        for (execution, outcome), answer in zip(finished.items(), turn.answers, strict=True):
            is_unknown = lease.is_open and execution not in lease.held
            counts = self.model.record(lease, execution, outcome)
            assert answer == ("recorded" if counts else "unknown" if is_unknown else "disowned")
        if known is not None:
            self.model.hand_back(lease, lease.held.keys() - known, "unstarted")
        assert len(turn.claims) <= want * lease.is_open
        for claim in turn.claims:
            self.accept(lease, claim)
        if lease.is_open and len(turn.claims) < want:
            left = Snapshot(self.redis, self.model)
            assert left["queue"] + left["verdicts"] == []
            assert turn.suspects_wait or not left["suspects"]

        lease.unconfirmed = finished if reply_lost else None
        if not reply_lost:
            lease.known = lease.known - set(finished) | {claim.execution for claim in turn.claims}
        return turn

    def accept(self, lease, claim):
        job = self.model.jobs[claim.job_id]
        assert job.state in ("waiting", "verdict")
        assert (claim.queue, claim.termination and claim.termination.kind) == (job.queue, job.verdict)
        is_suspect = job.crashes >= max(1, lease.real.terms.max_crashes - 1)
        assert job.verdict or not is_suspect or lease.real.terms.slots == 1
        job.state, job.execution = "held", claim.execution
        lease.held[claim.execution] = job

    @invariant()
    def check(self):
        stored = Snapshot(self.redis, self.model)
        for job in self.model.jobs.values():
            check_job(job, stored)
        for lease in self.model.leases:
            assert set(stored[lease.real.id]) == set(lease.held)
        check_limiter(self.model, stored)
        check_load(self.model, json.loads(to_json(read_load(self.session, QUEUES))), stored)

    def teardown(self):
        """Whatever happened, a new worker can end every job, and nothing is left."""
        if sys.exception() or not self.model.leases:
            return
        for lease in self.model.leases:
            close_lease(self.session, lease.real.id, Cause.UNSTARTED, "")
            self.model.close(lease, "unstarted")
        self.open({"slots": 1})
        last = self.model.leases[-1]
        while last.held:
            self.turn(last, self.outcomes(dict.fromkeys(last.held, "finished")), 1)
        self.check()
        close_lease(self.session, last.real.id, Cause.UNSTARTED, "")

        assert not {"waiting", "held", "verdict"} & {job.state for job in self.model.jobs.values()}
        assert self.rig.leftovers() == []
        assert not self.redis.exists(f"rq:rl:{LIMIT}:allowed")


def requests(outcomes):
    """Each attempt takes a second."""
    parts = {
        "finished": {"keep": 500, "result": Result(ResultType.SUCCESSFUL, None, 500)},
        "failed": {"keep": 500, "result": Result(ResultType.FAILED, b"", 500)},
        "retried": {"fields": {b"retries_left": b"0"}},
    }
    return [
        commit_request(
            Claim(1, execution.encode(), b"", [b"dq:v1:has_features", b"1"], []),
            Outcome(kind=Kind(kind), ended=2, **parts[kind]),
        )
        for execution, kind in outcomes.items()
    ]


@pytest.mark.parametrize("max_crashes", [1, 2, 3])
def test_the_scripts_keep_their_invariants_in_any_order(rig, max_crashes):
    run_state_machine_as_test(seed(max_crashes)(lambda: Store(rig, max_crashes)), settings=quick_settings(20))
