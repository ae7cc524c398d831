"""What a queue's rules allow, in plain Python, from what docs/reference/flow-control.md promises."""

import math
from collections import defaultdict
from dataclasses import dataclass, field

from rq_delayed.store.leases.lease import Lease
from rq_delayed_protocol.rules import Rate

# A snooze holds a little longer than its delay, and a rate's starts are a little further apart than even.
MARGIN_SECONDS = 0.3


@dataclass(eq=False, kw_only=True)
class FlowJob:
    id: str
    key: str  # empty for none
    value: int  # its argument
    due: float
    name: str | None = None  # of its debounce
    first_call: float = 0
    state: str = (
        "waiting"  # or running, failing (by a verdict), finished, failed, canceled, deleted or expired
    )
    has_started: bool = False
    has_old_entry: bool = False  # a lane may still list an earlier job with its id


@dataclass(frozen=True)
class Attempt:
    job: FlowJob
    runs: bool  # or only records a verdict


@dataclass(eq=False)
class FlowLease:
    real: Lease
    is_open: bool = True
    held: dict[str, Attempt] = field(default_factory=dict)  # as Redis sees it
    known: list[str] = field(default_factory=list)  # as its process sees it
    unconfirmed: dict | None = None  # the outcomes of a turn whose reply was lost


class FlowModel:
    """A scope is a key, or None for the whole queue."""

    def __init__(self):
        self.jobs, self.leases = [], []
        self.resource, self.by_hand, self.by_key = {}, {}, defaultdict(dict)
        self.paused_until, self.held_until = 0.0, defaultdict(float)
        self._starts = defaultdict(list)  # by scope: each start's time, and the rate that held then

    def in_state(self, *states):
        return [job for job in self.jobs if job.state in states]

    def replaceable(self, name):
        return next((j for j in self.in_state("waiting") if j.name == name and not j.has_started), None)

    def attempts(self):
        return {execution: each for lease in self.leases for execution, each in lease.held.items()}

    def limit(self, kind, scope):
        rules = self.resource | self.by_hand
        if scope is None:
            return rules.get(kind)
        return self.by_key[scope].get(kind, rules.get(f"key_{kind}")) if scope else None

    def note_start(self, job, now):
        job.has_started = True
        for scope in (None, job.key):
            self._starts[scope].append((now, self.limit("rate", scope)))

    def note_rule_change(self):
        """A rate promises nothing about the starts that came before it."""
        for scope, starts in self._starts.items():
            if starts and starts[-1][1] != self.limit("rate", scope):
                starts.append((-math.inf, None))

    def what_forbids(self, job, now):
        """The promises that a start of this job would break."""
        running = [each.job for each in self.attempts().values() if each.runs]
        if now < job.due:
            yield "its due time"
        if now < self.paused_until or self.resource.get("paused"):
            yield "a pause"
        if job.name and any(other.name == job.name for other in running):
            yield "another run of its debounce"
        for scope in (None, job.key):
            if now < self.held_until[scope]:
                yield f"a snooze of {scope!r}"
            if self._count(running, scope) >= (self.limit("concurrency", scope) or math.inf):
                yield f"the concurrency of {scope!r}"
            if rate := self.limit("rate", scope):
                starts, seconds = Rate.parse(rate)
                last = self._starts[scope][-starts:]
                if sum(then == rate and now - time <= seconds for time, then in last) == starts:
                    yield f"the rate of {scope!r}"

    def may_be_held(self, job, now):
        """Whether the rules excuse that a queued job doesn't start."""
        if any(self.what_forbids(job, now)):
            return True
        leased = [each.job for each in self.attempts().values()]  # a new limit counts verdicts too
        for scope in (None, job.key):
            last_start = max((time for time, _ in self._starts[scope]), default=0)
            rate = self.limit("rate", scope)
            if (
                now < self.held_until[scope] + MARGIN_SECONDS
                or self._count(leased, scope) >= (self.limit("concurrency", scope) or math.inf)
                or (rate and now < last_start + Rate.parse(rate).seconds + 2 * MARGIN_SECONDS)
            ):
                return True
        return False

    @staticmethod
    def _count(jobs, scope):
        return sum(scope in (None, job.key) for job in jobs)
