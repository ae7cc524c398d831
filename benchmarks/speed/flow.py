"""Pauses, rates and keys: how closely they hold, and what they cost."""

import statistics
import time
from functools import partial
from itertools import count

from rq.job import Job

from rq_delayed import DelayedQueue
from rq_delayed.logs.outages import Trouble
from rq_delayed.store.flow.rules import sweep
from rq_delayed.store.leases.lease import Lease, Terms
from rq_delayed.store.session import Session
from speed.apps import work
from speed.bench import Figure, in_turns
from speed.systems import OURS
from support.flow import most_in_a_window
from support.waiting import wait_for

FIVE_WORKERS = "--processes 5"
BACKLOG = 100_000
REST_SECONDS = 5


def rates(bench):
    yield ["Rate", "Jobs", "Most starts in one window", "Of the rate"]
    queue = DelayedQueue(connection=bench.redis)
    for starts, seconds, jobs in ((10, 1, 150), (1000, 1, 10_000), (6, 60, 8)):
        bench.reset()
        queue.limit(rate=f"{starts}/{seconds}s")
        queue.pause()
        bench.enqueue(OURS, "noop_async", jobs)
        with bench.worker(OURS, 20, FIVE_WORKERS):
            wait_for(lambda: bench.redis.zcard("rq:dq:v1:leases") == 5)
            queue.resume()
            bench.wait_until_done(jobs, timeout=120)
            wait_for(lambda jobs=jobs: bench.redis.zcard("rq:finished:default") == jobs)
        finished = Job.fetch_many(queue.finished_job_registry.get_job_ids(), bench.redis)
        claims = sorted(job.started_at.timestamp() for job in finished)
        share = (jobs - 1) / (claims[-1] - claims[0]) / (starts / seconds)
        yield [
            f"{starts:,} in {seconds} s",
            f"{jobs:,}",
            f"{most_in_a_window(claims, seconds):,}",
            f"{share:.1%}",
        ]


def resuming(bench):
    queue, other, delays = (
        DelayedQueue(connection=bench.redis),
        DelayedQueue("other", connection=bench.redis),
        [],
    )
    bench.reset()
    with bench.worker(OURS, 1, FIVE_WORKERS):
        wait_for(lambda: bench.redis.zcard("rq:dq:v1:leases") == 5)
        for number in range(40):
            queue.pause()
            queue.enqueue(work.noop)
            time.sleep(0.05 + number % 10 / 20)  # at any point of the workers' own polling
            assert bench.done() == number, "a job has started in a pause"
            resumed = time.time()
            queue.resume()
            bench.wait_until_done(number + 1)
            delays.append(1000 * (bench.stamps()[-1][0] - resumed))

    def beside(is_paused):
        def prepare():
            other.enqueue_many([other.prepare_data(work.noop) for _ in range(1000 * is_paused)])
            return is_paused and other.pause()

        return _throughput(bench, "noop_async", prepare, queues="other default")

    figures = in_turns({state: partial(beside, state == "paused") for state in ("empty", "paused")})
    yield ["", "Result"]
    yield [
        "From `resume` to the job's start, median and most of 40",
        f"{statistics.median(delays):.1f} ms, {max(delays):.1f} ms",
    ]
    yield from ([f"Jobs/s behind a queue that is {state}", figure] for state, figure in figures.items())


def keyed_measures(bench):
    """Each takes the system to measure."""
    queue = DelayedQueue(connection=bench.redis)
    cases = {
        "No rules": ("noop_async", None),
        "A `concurrency` that doesn't bind": ("noop_async", partial(queue.limit, concurrency=1000)),
        "10 keys": ("noop_async+keys:10", None),
        "A key for each job": (f"noop_async+keys:{BACKLOG}", None),
        "1,000 keys, each one at a time": (
            "noop_async+keys:1000",
            partial(queue.limit, concurrency=1, per_key=True),
        ),
    }
    return {name: partial(_throughput, bench, *case) for name, case in cases.items()}


def keyed(bench):
    figures = in_turns(keyed_measures(bench))
    yield ["No-op coroutines at concurrency 200", "Jobs/s", "Of no rules"]
    for name, figure in figures.items():
        yield [name, figure, f"{figure.median / figures['No rules'].median:.2f}"]


def backlogs(bench):
    queue = DelayedQueue(connection=bench.redis)
    yield ["", "Result"]

    _fill(bench, BACKLOG, keys=1)
    queue.pause()
    with bench.worker(OURS, 1):
        wait_for(lambda: bench.redis.llen(queue.key) < BACKLOG, interval=0.005)
        began = time.monotonic()
        wait_for(lambda: bench.redis.llen(queue.key) == 0, timeout=60)
        yield [f"Sorting {BACKLOG:,} jobs of one key", f"{time.monotonic() - began:.1f} s"]
        yield ["Redis's commands a second at rest, with those paused", _at_rest(bench)]
        queue.with_key("small").enqueue(work.noop, 1.0)
        queue.resume()
        bench.wait_until_done(10)
        yield ["Another key's job then starts as number", [due for _, due in bench.stamps()].index(1.0) + 1]

    for name, jobs in (("an empty queue", 0), (f"{BACKLOG:,} paused jobs with no key", BACKLOG)):
        _fill(bench, jobs, keys=0)
        if jobs:
            queue.pause()
        with bench.worker(OURS, 1):
            wait_for(lambda: bench.redis.exists("rq:dq:v1:leases"))
            yield [f"Redis's commands a second at rest, with {name}", _at_rest(bench)]

    for keys in (10, BACKLOG):
        yield [f"Redis's µs for a claim, with {keys:,} keys", _claim_cost(bench, keys)]


def _throughput(bench, kind, prepare, system=OURS, queues=""):
    bench.reset()
    if prepare:
        prepare()
    bench.keep_data = True
    try:
        return bench.throughput(system, kind, 12_000, flags=queues)
    finally:
        bench.keep_data = False


def _fill(bench, jobs, *, keys):
    """With copies of one job, which is much quicker than making each."""
    bench.reset()
    queue = DelayedQueue(connection=bench.redis)
    model = queue.create_job(work.noop)
    model.save()
    script = """
    for n = tonumber(ARGV[1]), ARGV[1] + 999 do
      redis.call('COPY', KEYS[1], 'rq:job:' .. n)
      if ARGV[2] ~= '0' then
        redis.call('HSET', 'rq:job:' .. n, 'dq:v1:key', ARGV[3] .. ' ' .. n % ARGV[2])
      end
      redis.call('RPUSH', 'rq:queue:default', n)
    end"""
    for first in range(0, jobs, 1000):
        bench.redis.eval(script, 1, model.key, first, keys, model.to_dict()["created_at"])
    if keys:
        queue.with_key(0).enqueue(work.noop).delete()  # marks the queue as keyed


def _at_rest(bench):
    def commands():
        before = bench.redis.info("stats")["total_commands_processed"]
        time.sleep(REST_SECONDS)
        return (bench.redis.info("stats")["total_commands_processed"] - before) / REST_SECONDS

    time.sleep(2)
    return Figure(tuple(commands() for _ in range(3)))


def _claim_cost(bench, keys):
    _fill(bench, 2 * BACKLOG, keys=keys)
    session = Session(bench.redis, Trouble())
    while sweep(session, ["default"]):
        pass
    leases = (
        Lease(session, f"l{number}", Terms(name=f"w{number}", queues=["default"])) for number in count()
    )

    def microseconds():
        lease = next(leases)
        lease.open()
        lease.round_trip(want=1, queues=["default"])
        bench.redis.config_resetstat()
        claims = sum(len(lease.round_trip(want=20, queues=["default"]).claims) for _ in range(100))
        return bench.redis.info("commandstats")["cmdstat_evalsha"]["usec"] / claims

    return Figure(tuple(microseconds() for _ in range(5)))
