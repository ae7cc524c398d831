"""Drives one queue's limits, keys, debounces and snoozes in any order, by a clock of its own."""

import itertools
import math
import sys
from datetime import UTC, datetime, timedelta

import pytest
import rq.utils
from hypothesis import seed
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test
from rq import Queue, RateLimit

from rq_delayed.model.claims import Termination, TerminationKind
from rq_delayed.model.outcomes import Kind, Outcome
from rq_delayed.store import scripts
from rq_delayed.store.flow import rules as flows
from rq_delayed.store.jobs.commits import commit_request
from rq_delayed.store.leases.lease import Cause, close_lease
from rq_delayed.store.leases.round_trips import Next
from rq_delayed_protocol.rules import KeyRules, QueueRules
from store.flow_invariants import KEYS, LIMIT, FlowSnapshot, check_lanes, check_slots, check_waiting_jobs
from store.flow_model import Attempt, FlowJob, FlowLease, FlowModel
from store.machines import pick, picks, quick_settings
from support.flow import Stage, flow_records

DELAY = 2  # of whatever is scheduled, debounced, snoozed or paused for a time
FINISH = {"kind": Kind.FINISHED, "keep": 500}
FAIL = {"kind": Kind.FAILED, "keep": 500}
ENDS = [
    FINISH,
    FAIL,
    {"kind": Kind.FINISHED, "keep": 0},
    {"kind": Kind.RETRIED},
    {"kind": Kind.RETRIED, "delay": DELAY},
    *({"kind": Kind.SNOOZED, "delay": DELAY, "hold": hold} for hold in (None, "key", "queue")),
]

keys = st.sampled_from([*KEYS, "a"])
rarely = st.sampled_from([False, False, False, True])
new_jobs = st.fixed_dictionaries({"key": keys, "is_delayed": rarely, "is_scarce": rarely, "at_front": rarely})
rates, concurrencies = st.sampled_from([None, "2/s", "3/5s"]), st.sampled_from([1, 2, 3, None])
limits = st.fixed_dictionaries({"concurrency": concurrencies}, optional={"rate": rates})
scopes = st.sampled_from(["each key", "queue", "a"])


class Flow(RuleBasedStateMachine):
    def __init__(self, rig, monkeypatch):
        super().__init__()
        rig.redis.connection_pool.max_connections = 100_000  # each lease keeps one
        rig.redis.flushall()
        self.rig, self.redis, self.stage, self.model = rig, rig.redis, Stage(rig), FlowModel()
        self.model.leases.append(FlowLease(self.stage.lease))
        self.numbers, self.claims = itertools.count(1), {}
        monkeypatch.setattr(rq.utils, "now", lambda: datetime.fromtimestamp(self.stage.now, UTC))

    @initialize(jobs=st.lists(new_jobs, min_size=4, max_size=8), scope=scopes, limits=limits)
    def begin(self, jobs, scope, limits):
        self.limit(scope, limits)
        for job in jobs:
            self.enqueue(job)
        self.open(takes_suspects=False)

    @rule(job=new_jobs)
    def enqueue(self, job, job_id=None):
        number, delay = next(self.numbers), DELAY * job["is_delayed"]
        job_id = job_id or f"job-{number}"
        options = {"job_id": job_id, "at_front": job["at_front"], **scarce(job["is_scarce"])}
        if delay:
            due = rq.utils.now() + timedelta(seconds=delay)  # RQ's `enqueue_in` would go by the real clock
            self.producer(job["key"]).enqueue_at(due, "app.work", number, **options)
        else:
            self.producer(job["key"]).enqueue("app.work", number, **options)
        self.model.jobs.append(FlowJob(id=job_id, key=job["key"], value=number, due=self.stage.now + delay))

    @rule(name=st.sampled_from("xxy"), key=keys, max_wait=st.sampled_from([None, DELAY]), is_scarce=rarely)
    def debounce(self, name, key, max_wait, is_scarce):
        now, value, job = self.stage.now, next(self.numbers), self.model.replaceable(name)
        options = {"max_wait": max_wait, **scarce(is_scarce)}
        job_id = self.producer(key).debounce(name, DELAY, "app.work", value, **options).id
        if not job:
            assert job_id not in [each.id for each in self.model.jobs]
            job = FlowJob(id=job_id, key=key, value=value, due=now, name=name, first_call=now)
            self.model.jobs.append(job)
        assert job_id == job.id
        job.key, job.value, job.due = key, value, min(now + DELAY, job.first_call + (max_wait or math.inf))

    @rule(name=st.sampled_from("xxy"), key=keys, is_scarce=rarely, which=picks)
    def debounce_and_claim(self, name, key, is_scarce, which):
        """A call during a run takes two of these, which the other rules seldom line up."""
        self.debounce(name, key, None, is_scarce)
        self.pass_time(DELAY + 0.5, has_timer=True)
        self.round_trip(which, [], 3, reply_lost=False)

    @rule(seconds=st.sampled_from([0.2, 0.6, DELAY + 0.5, 6]), has_timer=st.sampled_from([True, True, False]))
    def pass_time(self, seconds, has_timer):
        self.stage.wait(seconds)
        if has_timer:
            self.stage.tick()

    @rule(scope=scopes, limits=limits)
    def limit(self, scope, limits):
        if scope == "a":
            self.stage.queue.limit(**limits, key=scope)
            self.model.by_key[scope] |= limits
        else:
            self.stage.queue.limit(**limits, per_key=scope == "each key")
            prefix = "key_" if scope == "each key" else ""
            self.model.by_hand |= {prefix + name: value for name, value in limits.items()}
        self.model.note_rule_change()

    @rule(key=st.sampled_from([None, "a"]))
    def clear_limits(self, key):
        self.stage.queue.clear_limits(key)
        self.model.by_key.clear()
        if not key:
            self.model.by_hand.clear()
        self.model.note_rule_change()

    @rule(paused=rarely, concurrency=concurrencies, key_concurrency=concurrencies)
    def edit_the_resource(self, paused, concurrency, key_concurrency):
        per_key = KeyRules(concurrency=key_concurrency)
        rules = QueueRules(name="default", paused=paused, concurrency=concurrency, per_key=per_key)
        resource = flows.ResourceRules([rules], group="shop", generation=next(self.numbers))
        resource.sync(self.stage.session, ["default"], is_thorough=True)
        self.model.resource = {
            "paused": paused,
            "concurrency": concurrency,
            "key_concurrency": key_concurrency,
        }

    @rule(seconds=st.sampled_from([0, 0, DELAY, None]))
    def pause_or_resume(self, seconds):
        if seconds == 0:
            self.stage.queue.resume()
            self.model.paused_until = 0
            self.model.held_until.clear()
        else:
            self.stage.queue.pause(seconds)
            self.model.paused_until = self.stage.now + (seconds or math.inf)

    @rule(which=picks, how=st.sampled_from(["canceled", "deleted", "expired"]), is_running=rarely)
    def withdraw(self, which, how, is_running):
        if not (job := pick(self.model.in_state("running" if is_running else "waiting"), which)):
            return
        stored = self.stage.queue.fetch_job(job.id)
        if how == "expired":
            # A ttl runs only on a queue. RQ's own maintenance frees an expired job's place in its limiter.
            if stored.get_status() != "queued" or stored.rate_limit_key:
                return
            self.redis.pexpire(stored.key, 0)
        elif how == "deleted" and is_running and job.key and not self.has_slot(job):
            return  # its key would go with it, so a limit that comes later could not count its run
        else:
            stored.cancel() if how == "canceled" else stored.delete()
        job.state = how

    @rule(which=picks, how=st.sampled_from(["cancel", "delete"]), job=new_jobs)
    def use_an_id_again(self, which, how, job):
        """RQ leaves the old job's entry in its lane. It would leave one among the suspects too."""
        stored = FlowSnapshot(self.redis, self.model)
        if old := pick([each for each in stored.statuses if stored.places_of(each) == ["lane"]], which):
            getattr(self.stage.queue.fetch_job(old.id), how)()
            self.model.jobs.remove(old)
            self.enqueue(job, old.id)
            self.model.jobs[-1].has_old_entry = True

    @rule(which=picks)
    def requeue(self, which):
        if job := pick(self.model.in_state("failed"), which):
            Queue(connection=self.redis).failed_job_registry.requeue(job.id)
            job.state = "waiting"

    @rule(which=picks)
    def reschedule(self, which):
        job = pick(self.model.in_state("waiting"), which)
        if job and FlowSnapshot(self.redis, self.model).places_of(job) != ["suspects"]:
            self.stage.queue.reschedule(job.id, timedelta(seconds=DELAY))
            job.due = self.stage.now + DELAY

    @rule()
    def release(self):
        list(flows.release(self.redis, "default"))

    @rule(
        which=picks,
        ends=st.lists(st.sampled_from(ENDS), max_size=3),
        want=st.sampled_from([4, 1, 2, 0]),
        reply_lost=rarely,
    )
    def round_trip(self, which, ends, want, reply_lost):
        lease = self.lease(which)
        self.turn(lease, lease.unconfirmed or dict(zip(lease.known, ends, strict=False)), want, reply_lost)

    @rule(end=st.sampled_from(ENDS))
    def work(self, end):
        """Every worker ends one job and asks for more, so that much of a run is spent at its limits."""
        for which in range(len(self.acting_leases())):
            self.round_trip(which, [end], 3, reply_lost=False)

    @rule(which=picks, what=picks)
    def give_up(self, which, what):
        lease = self.lease(which)
        if execution := pick(lease.known, what):
            lease.real.store_termination(execution, Termination(TerminationKind.TIMEOUT, "it hangs"))
            self.hand_back(lease, [execution], "failing")
            lease.known.remove(execution)
            lease.unconfirmed = lease.unconfirmed or {}  # in doubt, so that its next turn hands that one back
            self.turn(lease, {each: end for each, end in lease.unconfirmed.items() if each != execution}, 0)

    @rule(which=picks, cause=st.sampled_from(Cause), takes_suspects=st.booleans())
    def replace_a_worker(self, which, cause, takes_suspects):
        self.close(self.lease(which), cause)
        self.open(takes_suspects)

    def has_slot(self, job):
        return any(each.startswith(f"{job.id}:") for each in FlowSnapshot(self.redis, self.model).slots)

    def producer(self, key):
        return self.stage.queue.with_key(key) if key else self.stage.queue

    def acting_leases(self):
        """Closed leases act too, for as long as their processes think that they hold jobs."""
        return [lease for lease in self.model.leases if lease.is_open or lease.known]

    def lease(self, which):
        return pick(self.acting_leases(), which)

    def open(self, takes_suspects):
        # One crash makes a job a suspect.
        lease = FlowLease(self.stage.worker(takes_suspects=takes_suspects, max_crashes=2))
        self.model.leases.append(lease)
        self.turn(lease, {}, 2)
        return lease

    def close(self, lease, cause):
        fates = close_lease(self.stage.session, lease.real.id, cause, "it ended", worker_stays=True).fates
        failing = {each.id for each in fates if each.fate == "failing"}
        for execution, attempt in list(lease.held.items()):
            self.hand_back(lease, [execution], "failing" if attempt.job.id in failing else "waiting")
        lease.is_open = False

    def hand_back(self, lease, executions, state):
        for execution in executions:
            if (attempt := lease.held.pop(execution, None)) and attempt.job.state == "running":
                attempt.job.state = state if attempt.runs else "failing"

    def turn(self, lease, ends, want, reply_lost=False):
        now, known = self.stage.now, None if lease.unconfirmed is None else lease.known
        ends = {
            execution: FAIL if self.claims[execution].termination else end for execution, end in ends.items()
        }
        requests = [
            commit_request(self.claims[each], Outcome(ended=now, **end)) for each, end in ends.items()
        ]
        turn = lease.real.round_trip(requests=requests, want=want, queues=["default"], known=known)

        for (execution, end), answer in zip(ends.items(), turn.answers, strict=True):
            attempt = lease.held.pop(execution, None)
            assert (answer == "recorded") == bool(attempt and attempt.job.state == "running")
            if answer == "recorded":
                self.record(attempt.job, end)
        if known is not None:
            self.hand_back(lease, lease.held.keys() - set(known), "waiting")
        for claim in turn.claims:
            self.accept(lease, claim)
        if turn.next in (Next.WAIT, Next.WATCH):
            self.check_that_only_rules_hold_jobs()

        lease.unconfirmed = ends if reply_lost else None
        if not reply_lost:
            kept = [execution for execution in lease.known if execution not in ends]
            lease.known = kept + [claim.execution for claim in turn.claims]

    def record(self, job, end):
        job.state = end["kind"].value if "keep" in end else "waiting"
        job.due = self.stage.now + end.get("delay", 0)
        if hold := end.get("hold"):
            self.model.held_until[job.key if hold == "key" else None] = job.due

    def accept(self, lease, claim):
        [job] = [job for job in self.model.jobs if job.id == claim.job_id]
        assert job.state == ("failing" if claim.termination else "waiting")
        if not claim.termination:
            assert list(self.model.what_forbids(job, self.stage.now + 1e-6)) == [], job
            assert self.stage.queue.fetch_job(job.id).args == (job.value,)
            self.model.note_start(job, self.stage.now)
        job.state, self.claims[claim.execution] = "running", claim
        lease.held[claim.execution] = Attempt(job, runs=not claim.termination)

    def check_that_only_rules_hold_jobs(self):
        """A slot or a turn that has leaked shows as a job that waits for nothing."""
        stored = FlowSnapshot(self.redis, self.model)
        for job in stored.statuses:
            if stored.places_of(job) == ["lane"]:  # a job on RQ's list wakes a watcher
                assert self.model.may_be_held(job, self.stage.now), job

    @invariant()
    def check(self):
        stored = FlowSnapshot(self.redis, self.model)
        check_waiting_jobs(stored)
        check_slots(self.model, stored)
        check_lanes(stored)

    def teardown(self):
        """Whatever happened, one worker can end every job within the limits, and nothing is left."""
        if sys.exception() or not self.model.jobs:
            return
        for lease in self.model.leases:
            self.close(lease, Cause.UNSTARTED)
        self.pause_or_resume(0)
        self.edit_the_resource(paused=False, concurrency=None, key_concurrency=None)
        last = self.open(takes_suspects=True)
        for _ in range(2 * len(self.model.jobs) + 2):
            if self.model.in_state("waiting", "running", "failing"):
                self.pass_time(6, has_timer=True)
                self.turn(last, dict.fromkeys(last.known, FINISH), 4)
        assert self.model.in_state("waiting", "running", "failing") == []

        self.clear_limits(None)
        self.pass_time(6, has_timer=True)
        self.turn(last, {}, 1)  # for the ids that RQ's tools have left among the suspects and verdicts
        self.pass_time(6, has_timer=True)
        self.check()
        self.close(last, Cause.UNSTARTED)
        assert [name for name in flow_records(self.redis) if self.redis.ttl(f"rq:dq:v1:{name}") == -1] == []
        assert self.rig.leftovers() == []
        assert not self.redis.exists("rq:queue:default", "rq:scheduled:default", f"rq:rl:{LIMIT}:allowed")
        for lease in self.model.leases:
            lease.real.round_trips.release_connection()


def scarce(is_scarce):
    return {"rate_limit": RateLimit(key=LIMIT, concurrency=1)} if is_scarce else {}


@pytest.mark.parametrize("number", [1, 2])
def test_the_rules_hold_and_nothing_is_lost_or_left_in_any_order(rig, monkeypatch, number):
    monkeypatch.setattr(scripts, "test_clock", None)  # which puts it back afterwards
    run_state_machine_as_test(seed(number)(lambda: Flow(rig, monkeypatch)), settings=quick_settings(25))
