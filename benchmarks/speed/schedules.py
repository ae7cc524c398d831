"""Stored schedules: a million at rest, and a hundred thousand that fall due in one second."""

import os
import statistics
import time
from collections import defaultdict
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial
from zoneinfo import ZoneInfo, available_timezones

from rq_delayed import DelayedQueue
from rq_delayed.admin.inspection import Inspector
from rq_delayed.admin.schedules import list_schedules
from rq_delayed.logs.outages import Trouble
from rq_delayed.store.load.reading import read_load
from rq_delayed.store.session import Session
from speed.apps import work
from speed.bench import REPEATS, Figure, in_turns
from speed.bounds.slow_log import SlowLog
from speed.growth import IDLE_SECONDS, TIMER, cpu_seconds
from speed.systems import BULLMQ, OURS, System
from support.waiting import wait_for

AT_REST, BURST = int(os.environ.get("SCHEDULES", 1_000_000)), int(os.environ.get("BURST", 100_000))
RQ_SCHEDULER = System(
    "rq-scheduler",
    "rq-scheduler",
    "with_rq_scheduler",
    "-m speed.apps.with_rq_scheduler worker",
    1000,
)
HOUR = timedelta(hours=1)


def _set(bench, numbers, timing_of):
    queue = DelayedQueue(connection=bench.redis)
    queue.set_schedules(
        queue.prepare_schedule(f"report-{number}", work.noop_async, args=[0], **timing_of(number))
        for number in numbers
    )


def _milliseconds(call):
    def once():
        started = time.perf_counter()
        call()
        return 1000 * (time.perf_counter() - started)

    return Figure(tuple(statistics.median(once() for _ in range(50)) for _ in range(REPEATS)))


def _at_rest(bench, count):
    bench.reset()
    started, empty = time.perf_counter(), bench.redis.info("memory")["used_memory"]
    with closing(SlowLog(bench.redis)) as slow_log:
        for first in range(0, count, 100_000):
            _set(bench, range(first, min(count, first + 100_000)), lambda n: {"every": 86400 + n % 86400})
        longest = max(slow_log.take(), default=(0,))[0]
    seconds, size = time.perf_counter() - started, bench.redis.info("memory")["used_memory"] - empty
    figures = {
        "`set_schedules`, each second": f"{count / seconds:,.0f}" if count > 1000 else "",
        "Its longest call, ms": f"{longest:.1f}" if count > 1000 else "",
        "Bytes for each": f"{size / count:,.0f}" if count > 1000 else "",
    }
    with bench.worker(TIMER, 1) as timer:
        wait_for(lambda: bench.redis.exists("rq:dq:v1:state"))
        shares = []
        for _ in range(REPEATS + 1):
            before = cpu_seconds(timer), bench.redis_seconds()
            time.sleep(IDLE_SECONDS / REPEATS)
            used = cpu_seconds(timer) - before[0], bench.redis_seconds() - before[1]
            shares.append([100 * each * REPEATS / IDLE_SECONDS for each in used])
    for name, share in zip(("An idle timer", "Redis under it"), zip(*shares[1:], strict=True), strict=True):
        figures[f"{name}, % of a core"] = Figure(share)
    session, queue = Session(bench.redis, Trouble()), DelayedQueue(connection=bench.redis)
    for name, call in {
        "A reading of the load": partial(read_load, session, ["default"], horizons=list(range(2, 61, 2))),
        "`set_schedule`": partial(queue.set_schedule, "one", work.noop_async, cron="0 7 * * MON"),
        "`get_schedule`": partial(queue.get_schedule, "one"),
        "The last page of a listing": lambda: list_schedules(Inspector(session), start=count - 10, most=10),
    }.items():
        figures[f"{name}, ms"] = _milliseconds(call)
    return figures


def schedules_at_rest(bench):
    few, many = _at_rest(bench, 10), _at_rest(bench, AT_REST)
    yield ["Stored schedules", "10", f"{AT_REST:,}"]
    yield from ([name, few[name], many[name]] for name in few)


def _one_interval(due):
    return lambda number: {"every": HOUR, "start": due}


def _cron_in_every_zone(due):
    local = [due.astimezone(ZoneInfo(zone)) for zone in sorted(available_timezones())]
    timings = [{"cron": f"{each.minute} {each.hour} * * *", "time_zone": each.tzinfo} for each in local]
    return lambda number: timings[number % len(timings)]


def _no_two_alike(due):
    """Each needs a plan of its own."""
    return lambda number: {"every": 3600 + number, "start": due}


def _due_after(seconds, *, on_the_minute=False):
    step = 60 if on_the_minute else 1
    return datetime.fromtimestamp((time.time() + seconds) // step * step + step, UTC)


def _seconds_until(bench, due, is_done):
    assert time.time() < due.timestamp(), "setting them took longer than their head start"
    wait_for(is_done, due.timestamp() - time.time() + 600, interval=0.02)
    return time.time() - due.timestamp()


def _fire_ours(bench, timing, others):
    bench.reset()
    due = _due_after(3 + BURST / 5000, on_the_minute=timing is _cron_in_every_zone)
    _set(bench, range(BURST), timing(due))
    queue, step = DelayedQueue("other", connection=bench.redis), timedelta(milliseconds=5)
    times = [due + number * step for number in range(1, 1000)]
    delayed = queue.enqueue_many_at((each, queue.prepare_data(work.noop)) for each in times)
    with (
        bench.worker(replace(TIMER, worker=f"{TIMER.worker} other"), 1),
        closing(SlowLog(bench.redis)) as slow_log,
    ):
        slow_log.take()
        seconds = _seconds_until(bench, due, lambda: bench.redis.llen("rq:queue:default") == BURST)
        wait_for(lambda: queue.count == len(delayed))
        others["longest"].append(max(slow_log.take())[0])
    waits = (job.enqueued_at - each for job, each in zip(queue.jobs, times, strict=True))
    others["latest"].append(1000 * max(waits).total_seconds())
    return seconds


def _run_ours(bench):
    bench.reset()
    due = _due_after(3 + BURST / 5000)
    _set(bench, range(BURST), _one_interval(due))
    with bench.worker(OURS, 200):
        return _seconds_until(bench, due, lambda: bench.done() >= BURST)


def _peer(bench, system, sets_per_second, is_done, sizes):
    bench.reset()
    system.to_produce()  # which installs it
    due, empty = _due_after(3 + BURST / sets_per_second), bench.redis.info("memory")["used_memory"]
    bench.enqueue(system, "schedules", BURST, due.timestamp())
    sizes[system.name] = (bench.redis.info("memory")["used_memory"] - empty) / BURST
    with bench.worker(system, 200):
        return _seconds_until(bench, due, is_done)


def schedules_due(bench):
    timings = {
        "One interval": _one_interval,
        "Cron text, in every zone": _cron_in_every_zone,
        "No two intervals alike": _no_two_alike,
    }
    others = {name: defaultdict(list) for name in timings}
    queued = in_turns(
        {name: partial(_fire_ours, bench, each, others[name]) for name, each in timings.items()}
    )
    yield [
        f"{BURST:,} due in one second",
        "Seconds until all are queued",
        "Longest call, ms",
        "Latest delayed job, ms",
    ]
    for name, figure in queued.items():
        yield [name, figure, *(Figure(tuple(others[name][each])) for each in ("longest", "latest"))]


def schedules_of_peers(bench):
    sizes = {}
    peer = partial(_peer, bench, sizes=sizes)
    figures = in_turns(
        {
            "queued": partial(_fire_ours, bench, _one_interval, defaultdict(list)),
            "run": partial(_run_ours, bench),
            RQ_SCHEDULER.name: partial(
                peer, RQ_SCHEDULER, 2500, lambda: bench.redis.llen("rq:queue:default") == BURST
            ),
            BULLMQ.name: partial(peer, BULLMQ, 3000, lambda: bench.done() >= BURST),
        }
    )
    yield [
        f"{BURST:,} due in one second",
        "Seconds until all are queued",
        "Until all have run",
        "Bytes for each",
    ]
    yield [OURS.name, figures["queued"], figures["run"], ""]
    yield [RQ_SCHEDULER.name, figures[RQ_SCHEDULER.name], "", f"{sizes[RQ_SCHEDULER.name]:,.0f}"]
    yield [BULLMQ.name, "", figures[BULLMQ.name], f"{sizes[BULLMQ.name]:,.0f}"]
