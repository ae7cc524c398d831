"""Takes the store's steps one at a time, by the test's clock. No other file here imports its internals."""

import itertools
import json
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from click.testing import CliRunner
from rq import Queue

from rq_delayed import DelayedQueue
from rq_delayed.admin.changes import Action, Selection
from rq_delayed.admin.filters import JobFilter
from rq_delayed.admin.inspection import Inspector
from rq_delayed.admin.search import Search
from rq_delayed.cli import cli
from rq_delayed.logs.outages import Trouble
from rq_delayed.model.outcomes import Kind, Outcome, Result, ResultType
from rq_delayed.store.failures import index as failure_index
from rq_delayed.store.flow import rules
from rq_delayed.store.jobs import promotion
from rq_delayed.store.jobs.commits import commit_request
from rq_delayed.store.leases import recovery
from rq_delayed.store.leases.lease import Cause, Lease, Terms, beat_jobs, close_lease, renew_leases
from rq_delayed.store.leases.round_trips import Next
from rq_delayed.store.load.reading import read_load
from rq_delayed.store.session import Session
from rq_delayed.testing.clock import Clock

QUEUE, LIMITER = "default", "scarce"
STATES = ("deferred", "scheduled", "waiting", "running", "finished", "failed", "canceled")
WORKERS = ("first", "second", "solo")  # the last takes only suspects
RESULTS = {"finished": ResultType.SUCCESSFUL, "repeated": ResultType.SUCCESSFUL}
RESULTS |= {"failed": ResultType.FAILED, "stopped": ResultType.FAILED}


@dataclass
class View:
    """What the store says of the queue."""

    listed: dict  # ids by state
    counts: dict  # by state
    load: object
    length: int
    statuses: dict  # by id: None for no key, and "" for a hash that is no job
    in_limiter: set
    on_list: list  # RQ's own


@contextmanager
def open_driver(redis, url):
    redis.flushall()
    clock = Clock(datetime.now(UTC).replace(microsecond=100_000), None)
    with clock.in_force():
        driver = Driver(redis, url, clock)
        try:
            yield driver
        finally:
            for lease in driver.leases.values():
                lease.round_trips.release_connection()


class Driver:
    def __init__(self, redis, url, clock):
        self.redis, self._clock, self._session = redis, clock, Session(redis, Trouble())
        self.ours, self.stock = DelayedQueue(connection=redis), Queue(connection=redis)
        self._url, self._numbers = url, itertools.count()
        self.leases = {worker: self._open(worker) for worker in WORKERS}

    @property
    def now(self):
        return self._clock.moment.timestamp()

    def wait(self, seconds):
        self._clock.set(self._clock.moment + timedelta(seconds=seconds))
        if seconds >= 1:
            self._session.run("jobs.age", milliseconds=seconds * 1000)
            self._renew()

    def run_timer(self):
        """It is one that names no queues."""
        self._renew()
        promotion.find_deleted_queues(self._session, 0)
        while promotion.promote(self._session, promotion.known_queues(self._session)).promoted:
            pass
        while recovery.recover(self._session, "timer", [QUEUE]).has_more:
            pass
        while rules.sweep(self._session, [QUEUE]):
            pass

    def claim(self, worker, want, **order):
        """Goes on until it has that many, or is told to wait. One worker defers RQ's records."""
        claims, always = [], {"queues": [QUEUE], "defers_records": worker == "second"}
        for _ in range(100):
            reply = self.leases[worker].round_trip(want=want - len(claims), **always, **order)
            claims += reply.claims
            if len(claims) == want or reply.next is not Next.MORE or order:
                return claims
        raise AssertionError("the worker is told for ever to ask again")

    def renew(self, worker):
        beat_jobs(self._session, self.leases[worker].id)

    def end(self, worker, claim, kind, keep=None, **outcome):
        result = Result(RESULTS[kind], None, keep) if keep else None
        ended = Outcome(kind=Kind(kind), ended=self.now, keep=keep, result=result, **outcome)
        reply = self.leases[worker].round_trip(requests=[commit_request(claim, ended)])
        while reply.has_work_left:
            reply = self.leases[worker].round_trip()

    def replace(self, worker, keep, *, has_crashed):
        """Its successor records the jobs that must not run again."""
        self._close(worker, Cause.CRASHED if has_crashed else Cause.INTERRUPTED)
        self.leases[worker] = self._open(worker)
        for claim in self.claim(worker, 100, only_terminated=True):
            self.end(worker, claim, "stopped" if claim.termination.kind == "stopped" else "failed", keep)

    def change(self, action, state, job_id=None):
        """As the commands and the console do: one job, or all that are in that state."""
        selection = Selection()
        if job_id:
            selection.add(state, QUEUE, [job_id])
        else:
            list(selection.gather(self._search([state])))
        list(selection.change(self._session, Action[action.upper()]))

    def look(self, ids):
        inspector = self._inspector()
        counts = inspector.counts([QUEUE])[QUEUE]
        reads = self.redis.pipeline(transaction=False)
        reads.zrange(f"rq:rl:{LIMITER}:rate_limited", 0, -1).lrange(self.stock.key, 0, -1)
        for job_id in ids:
            reads.hmget(f"rq:job:{job_id}", "status", "meta")
        in_limiter, on_list, *hashes = reads.execute()
        return View(
            listed={
                state: inspector.listing(state, QUEUE).ids(0, 1000) if counts[state] else []
                for state in STATES
            },
            counts=counts,
            load=read_load(self._session, [QUEUE]).queues[QUEUE],
            length=len(self.ours),
            statuses={
                job_id: status.decode() if status else meta and ""
                for job_id, (status, meta) in zip(ids, hashes, strict=True)
            },
            in_limiter={each.decode() for each in in_limiter},
            on_list=[each.decode() for each in on_list],
        )

    def search(self):
        found = {state: [] for state in STATES}
        for state, _, _, rows in self._search(STATES).everything():
            found[state] += [row.id for row in rows]
        return found

    def stranded(self):
        command = [
            "jobs",
            "--url",
            self._url,
            "--queue",
            QUEUE,
            "--state",
            "deferred",
            "--stranded",
            "--json",
        ]
        result = CliRunner().invoke(cli, command, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return {job["id"] for job in json.loads(result.stdout)["jobs"]}

    def shut_down(self):
        """Returns the keys that are left once all that expires has."""
        for worker in WORKERS:
            self._close(worker, Cause.UNSTARTED)
        for _ in range(2):
            self.wait(400 * 86400)
            self.run_timer()
            self.stock.failed_job_registry.cleanup(self.now)  # as a worker's housekeeping does
            failure_index.survey(self._session, [QUEUE])
            while failure_index.mend(self._session, QUEUE, 200):
                pass
        return sorted(key.decode() for key in self.redis.scan_iter() if self.redis.ttl(key) == -1)

    def _open(self, worker):
        name, is_solo = f"{worker}{next(self._numbers)}", worker == "solo"
        terms = Terms(name=name, queues=[QUEUE], solo=is_solo, takes_suspects=is_solo)
        lease = Lease(self._session, name, terms)
        lease.open()
        return lease

    def _renew(self):
        renew_leases(self._session, [lease.id for lease in self.leases.values()])

    def _close(self, worker, cause):
        self.leases[worker].round_trips.release_connection()
        close_lease(self._session, self.leases[worker].id, cause, "the test ended it")

    def _inspector(self):
        inspector = Inspector(self._session)
        inspector.now = self.now
        return inspector

    def _search(self, states):
        return Search(self._inspector(), JobFilter(states=states, queues=[QUEUE]), is_for_a_change=True)
