"""Turns and timers' steps, taken one at a time on a real Redis whose scripts go by the test's clock."""

import itertools
import time

from rq_delayed.logs.outages import Trouble
from rq_delayed.model.outcomes import Kind, Outcome
from rq_delayed.store import scripts
from rq_delayed.store.flow import rules as flows
from rq_delayed.store.jobs import promotion
from rq_delayed.store.jobs.commits import commit_request
from rq_delayed.store.leases.lease import Lease, Terms
from rq_delayed.store.leases.round_trips import Next
from rq_delayed.store.load.reading import read_load
from rq_delayed.store.session import Session

RECORDS = ("flow", "lane", "turns", "slots", "running", "key-", "debounce")


def flow_records(redis):
    names = (key.decode().removeprefix("rq:dq:v1:") for key in redis.scan_iter("rq:dq:v1:*", count=10_000))
    return sorted(name for name in names if name.startswith(RECORDS))


def most_in_a_window(times, seconds):
    """In any window of that length, with both of its ends."""
    times, first, most = sorted(times), 0, 0
    for last, moment in enumerate(times):
        while moment - times[first] > seconds:
            first += 1
        most = max(most, last - first + 1)
    return most


class Stage:
    def __init__(self, rig):
        self.redis, self.queue, self.session = rig.redis, rig.queue, Session(rig.redis, Trouble())
        self._numbers, self._microseconds = itertools.count(), int(time.time() * 1e6)
        self.wait(0)
        self.lease = self.worker()

    @property
    def now(self):
        return self._microseconds / 1e6

    def wait(self, seconds):
        self._microseconds += round(seconds * 1e6)
        scripts.test_clock = divmod(self._microseconds, 1_000_000)

    def worker(self, **terms):
        name = f"w{next(self._numbers)}"
        lease = Lease(self.session, name, Terms(name=name, queues=["default"], **terms))
        lease.open()
        return lease

    def add(self, *ids, key=None, **options):
        queue = self.queue if key is None else self.queue.with_key(key)
        return [queue.enqueue("app.work", job_id=job_id, **options) for job_id in ids]

    def claim(self, want=100, lease=None):
        """Takes turns until it has that many, or is told to wait."""
        claims = []
        while True:
            self.turn = (lease or self.lease).round_trip(want=want - len(claims), queues=["default"])
            claims += self.turn.claims
            if len(claims) == want or self.turn.next is not Next.MORE:
                return claims

    def end(self, *claims, kind=Kind.FINISHED, lease=None, **outcome):
        keep = 500 if kind in (Kind.FINISHED, Kind.FAILED) else None
        ended = Outcome(kind=kind, ended=self.now, keep=keep, **outcome)
        return (
            (lease or self.lease)
            .round_trip(requests=[commit_request(each, ended) for each in claims])
            .answers
        )

    def run(self, most=1000):
        """Runs jobs one at a time while any may start, and returns their ids."""
        ran = []
        while len(ran) < most and (claims := self.claim(1)):
            self.end(*claims)
            ran += ids(claims)
        return ran

    def tick(self):
        promotion.promote(self.session, ["default"])
        while flows.sweep(self.session, ["default"]):
            pass

    def load(self, *horizons):
        return read_load(self.session, ["default"], horizons=horizons).queues["default"]

    def commands(self, action):
        """How many Redis runs for it, those in scripts too."""
        self.redis.config_resetstat()
        action()
        return sum(stat["calls"] for stat in self.redis.info("commandstats").values())


def ids(claims):
    return [claim.job_id for claim in claims]
