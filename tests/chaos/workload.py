"""Which jobs a seed makes."""

import random
import sys
from dataclasses import dataclass

from rq import Queue

from chaos import app
from chaos.plans import PLANS
from rq_delayed import DelayedQueue


@dataclass(frozen=True, kw_only=True)
class Limits:
    concurrency: int | None = None
    key_concurrency: int | None = None
    rate: int | None = None  # starts a second
    key_rate: int | None = None


FREE_QUEUES = ("high", "default")
LIMITS = {
    "limited": Limits(concurrency=4, key_concurrency=1),
    "metered": Limits(rate=30, key_rate=6),
}
HELD = "held"  # a queue that is paused from first to last, and whose jobs are withdrawn
# Lasting processes take nearly all jobs of the other queues, so faults would seldom hit a job in its own.
ISOLATED = "isolated"
SHARED_QUEUES = (*LIMITS, HELD, *FREE_QUEUES)
QUEUES = (*SHARED_QUEUES, ISOLATED)
WITHDRAWALS = ("cancel", "delete", "expire")
KEPT_SECONDS = 86400  # results must outlast the run
ODD_TTLS = (sys.maxsize, -1, 0, 200_000.1)  # the job sets the float itself
JOBS_PER_LARGE_ONE, LARGE_BYTES = 2000, (100_000, 4_000_000)
JOBS_PER_FAMILY, WIDEST_FAN_OUT, WIDEST_FAN_IN = 2000, 1200, 200


@dataclass(kw_only=True)
class Spec:
    name: str
    function: object = app.plain
    queue: str = "default"
    producer: type = DelayedQueue
    seconds: float = 0
    plan: str = "succeed"
    interval: int = 0  # between its steps
    delay: float | None = None
    has_callbacks: bool = False
    failure_callback_raises: bool = False
    rate_limited: bool = False
    parents: tuple["Spec", ...] = ()
    allows_failure: bool = True
    is_blocked: bool = False  # by a parent, for good
    ttl: float | None = None  # of its last outcome
    payload_size: int = 0
    result_size: int = 0
    key: str | None = None
    debounce: str | None = (
        None  # the name that it is called with. Its own name is then the id that it is given
    )
    max_wait: float | None = None
    call: int | None = None  # tells the calls of a debounce apart
    withdrawn_by: str | None = None  # one of WITHDRAWALS
    due: float = 0  # set when it is enqueued

    @property
    def steps(self):
        return PLANS[self.plan]

    @property
    def last_status(self):
        return "deferred" if self.is_blocked else self.steps[-1].counted_as

    def depend_on(self, parents, *, allow_failure=True):
        self.parents, self.allows_failure, self.delay = tuple(parents), allow_failure, None
        blocking = {"deferred"} if allow_failure else {"deferred", "failed"}
        self.is_blocked = any(parent.last_status in blocking for parent in parents)


def _tidy_specs(seed, count):
    rng, specs = random.Random(f"{seed} jobs"), []
    for number in range(count):
        spec = Spec(
            name=f"job-{number}",
            function=rng.choice([app.plain, app.coroutine]),
            queue=rng.choice(FREE_QUEUES),
            producer=rng.choice([Queue, DelayedQueue]),
            # The longest outlast the grace period.
            seconds=rng.random() * rng.choices([0, 0.05, 0.5, 8], [800, 180, 19, 1])[0],
            plan=rng.choices(["succeed", "retry", "fail"], [95, 4, 1])[0],
            interval=rng.choice([0, 1]),
            has_callbacks=rng.random() < 0.04,
            rate_limited=rng.random() < 0.005,
        )
        if specs and rng.random() < (0.5 if specs[-1].plan == "fail" else 0.03):
            spec.depend_on(specs[-rng.randint(1, 2) :])
        elif rng.random() < 0.4:
            spec.delay = rng.uniform(0, 5)
        specs.append(spec)
    _add_limits_and_keys(random.Random(f"{seed} flow"), specs)
    return specs


def untidy_specs(seed, count):
    """The tidy jobs, of which some are given each habit that real jobs have."""
    rng, specs = random.Random(f"{seed} untidy"), _tidy_specs(seed, count)
    _vary_plans(rng, specs)
    _add_families(rng, specs)
    for spec in specs:
        if spec.parents:  # in order, as a blocked job blocks its own dependents
            spec.depend_on(spec.parents, allow_failure=rng.random() < 0.8)
    _add_odd_ttls(rng, specs)
    _add_large_values(rng, specs)
    _add_debounces_and_withdrawals(rng, specs)
    return specs


def _add_limits_and_keys(rng, specs):
    """Each limited queue gets about half of what it can take, so that a fault or a pause leaves a backlog."""
    for number, spec in enumerate(specs):
        if number % 1500 < 60:  # in bursts, which reach the rate in a short storm too
            spec.queue = "metered"
        elif rng.random() < 0.04:
            spec.queue, spec.seconds = "limited", max(spec.seconds, rng.uniform(0.02, 0.1))
        elif rng.random() < 0.015:  # which keeps about half of the slots for it busy
            spec.queue, spec.seconds = ISOLATED, rng.choices([0, 0.1, 1, 6], [45, 45, 8, 2])[0]
        if rng.random() < {"high": 0, "default": 0.1}.get(spec.queue, 0.8):
            spec.key, spec.producer = f"key-{int(rng.expovariate(0.3))}", DelayedQueue


def _add_debounces_and_withdrawals(rng, specs):
    parents = {parent.name for spec in specs for parent in spec.parents}
    lone = [
        (number, spec)
        for number, spec in enumerate(specs)
        if not (spec.parents or spec.name in parents or spec.steps[0].rebooks or spec.ttl is not None)
    ]
    for number, spec in lone:
        if spec.queue in ("limited", "default") and rng.random() < 0.04:
            # Calls come about as often as they fall due or end, so they find the last job in every state.
            spec.debounce, spec.call, spec.producer = f"name-{rng.randrange(6)}", number, DelayedQueue
            spec.delay, spec.max_wait = rng.choice([0, 0.3, 1]), rng.choice([None, 0.5])
            spec.seconds = rng.choice([0, 0.1, 0.6])
    plain = [spec for _, spec in lone if spec.plan == "succeed" and not (spec.debounce or spec.rate_limited)]
    for number, spec in enumerate(rng.sample(plain, len(plain) // 100)):
        spec.queue, spec.withdrawn_by, spec.delay = HELD, WITHDRAWALS[number % len(WITHDRAWALS)], None
        spec.key, spec.producer = f"key-{rng.randrange(4)}", DelayedQueue


def _vary_plans(rng, specs):
    plans = list(PLANS)
    for number, spec in enumerate(rng.sample(specs, len(specs) // 30)):
        spec.plan = plans[number % len(plans)]
        spec.has_callbacks = spec.steps[0].does == "spoil" or rng.random() < 0.5
        spec.failure_callback_raises = spec.has_callbacks and rng.random() < 0.5
        if spec.steps[0].rebooks:
            # The next run may start, or even end, before this one does.
            spec.seconds, spec.rate_limited = rng.choice([0, 0.05, 0.5]), False
            spec.key = None  # its next run is a new job, which would have none
        # Long holds of all other jobs would leave the faults little to hit.
        if spec.steps[0].hold == "key":
            spec.key, spec.producer = spec.key or "key-0", DelayedQueue
        if spec.steps[0].hold == "queue":
            spec.interval = 0


def _add_families(rng, specs):
    """Many small ones, and one of each kind that is too wide to release in one step."""
    small = [rng.randint(3, 30) for _ in range(len(specs) // JOBS_PER_FAMILY)]
    families = [(kind, width) for width in small for kind in ("out", "in")]
    families += [("out", min(WIDEST_FAN_OUT, len(specs) // 10)), ("in", min(WIDEST_FAN_IN, len(specs) // 30))]
    rng.shuffle(families)
    room = len(specs) // len(families)
    for number, (kind, width) in enumerate(families):
        family = specs[number * room :][: width + 1]
        parents, children = (family[:1], family[1:]) if kind == "out" else (family[:-1], family[-1:])
        delay = 2 + width / 100  # so that the children are there to wait
        for parent in parents:
            parent.parents, parent.delay = (), delay
        for child in children:
            child.parents = tuple(parents)


def _add_odd_ttls(rng, specs):
    parents = {parent.name for spec in specs for parent in spec.parents}
    unusual = [spec for spec in specs if spec.plan != "succeed"]
    chosen = rng.sample(specs, len(specs) // 200) + rng.sample(unusual, len(unusual) // 10)
    for number, spec in enumerate(chosen):
        ttl = ODD_TTLS[number % len(ODD_TTLS)]
        # To the jobs that wait for it, and to its own earlier run, a job that is gone at once was deleted.
        is_missed = (spec.last_status == "failed" and spec.name in parents) or spec.steps[0].rebooks
        if ttl != 0 or not is_missed:
            spec.ttl = ttl


def _add_large_values(rng, specs):
    least, most = LARGE_BYTES
    finishing = [spec for spec in specs if spec.last_status == "finished" and spec.ttl != 0]
    unusual = [spec for spec in finishing if spec.plan != "succeed" or spec.has_callbacks]
    for number in range(max(6, len(specs) // JOBS_PER_LARGE_ONE)):
        spec = rng.choice(unusual if unusual and number % 2 else finishing)
        size = round(least * (most / least) ** rng.random())
        spec.payload_size, spec.result_size = [(size, 0), (0, size), (size, size)][number % 3]
