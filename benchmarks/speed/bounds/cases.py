"""Each case fills Redis, and yields the name of each step once it has taken it."""

import json
import time
from datetime import timedelta
from functools import partial

import rq

from rq_delayed.store.leases.lease import Cause, Lease, Terms, beat_jobs, close_lease, renew_leases
from speed.apps import holding, work

DAY = timedelta(days=1)
LOOK = "The load, `info` and `jobs`"
SCHEDULED, DEFERRED, FAILED = (f"rq:{registry}:default" for registry in ("scheduled", "deferred", "failed"))
MOST_SLOTS, MOST_PROCESSES = 10_000, 256  # that a worker's flags allow


def keys_under_one_rule(scene):
    scene.enqueue(count=2 * scene.size, keys=scene.size)
    scene.queue.limit(rate="1/d", per_key=True)
    with scene.worker():
        scene.wait_for_runs(scene.size)
        yield "A rate is set, and one of each key's two jobs runs"
        scene.look()
        yield LOOK
        scene.queue.limit(rate="2/d", concurrency=1, per_key=True)
        scene.wait_for_rest()
        yield "It is changed"
        scene.queue.clear_limits()
        scene.wait_for_runs(2 * scene.size)
        yield "It is cleared, and the rest run"


def keys_with_their_own_rules(scene):
    scene.enqueue(count=2 * scene.size, keys=scene.size)
    for key in range(scene.size):
        scene.queue.limit(rate="1/d", key=key)
    with scene.worker():
        scene.wait_for_runs(scene.size)
        yield "The rates are set, and one of each key's two jobs runs"
        scene.look()
        scene.command("limit", "default")
        yield f"`limit`, {LOOK.lower()}"
        scene.queue.clear_limits()
        scene.wait_for_runs(2 * scene.size)
        yield "They are cleared, and the rest run"


def keys_that_hold(scene):
    scene.enqueue(holding.hold_its_key, count=3 * scene.size, keys=scene.size)
    scene.queue.limit(concurrency=1, per_key=True)
    with scene.worker():
        scene.wait_for_size(SCHEDULED, scene.size)
        yield "One job of each key snoozes"
        scene.look()
        yield LOOK
        scene.queue.resume()
        scene.wait_for_size(SCHEDULED, 2 * scene.size)
        yield "`resume`, and the next job of each snoozes"
        scene.command("cancel", "--state", "scheduled", "--yes")
        scene.wait_for_runs(3 * scene.size)
        yield "Those are canceled, and the last of each runs"


def _parent_of_many(scene, function=work.noop_async):
    scene.reset()
    parent = scene.queue.enqueue(function)

    def place(pipeline, child):
        pipeline.sadd(parent.dependents_key, child).sadd(f"rq:job::{child}:dependencies", parent.id)
        pipeline.zadd(DEFERRED, {child: time.time()})

    scene.copy(scene.queue.enqueue(work.noop_async, depends_on=parent), scene.ids(), place)
    return parent


def dependents_of_one_parent(scene):
    parent = _parent_of_many(scene)
    scene.look()
    scene.command("show", parent.id)
    yield f"`show`, {LOOK.lower()}"
    with scene.worker():
        scene.wait_for_runs(1 + scene.size)
    yield "It finishes, and they run"
    parent = _parent_of_many(scene, work.fail)
    with scene.worker():
        scene.wait_for_size(FAILED, 1)
        scene.wait_for_rest()
    yield "It fails"
    for verb in ("cancel", "delete"):
        parent = _parent_of_many(scene)
        with scene.timer():
            scene.command(verb, parent.id, "--yes")
            scene.wait_for_rest()
        scene.look()
        yield f"`{verb}` of the parent, then {LOOK.lower()}"
    scene.command("cancel", "--state", "deferred", "--stranded", "--yes")
    scene.wait_for_size(DEFERRED, 0)
    yield "`cancel --stranded`"


def _child_of_many(scene):
    scene.reset()
    parents = scene.enqueue()
    child = scene.queue.enqueue(work.noop_async, depends_on=parents[0])
    scene.seeder.hset(child.key, "dependency_ids", json.dumps(parents))
    scene.for_each(
        parents,
        lambda pipeline, parent: pipeline.sadd(child.dependencies_key, parent).sadd(
            f"rq:job:{parent}:dependents", child.id
        ),
    )
    return child


def parents_of_one_child(scene):
    child = _child_of_many(scene)
    scene.look()
    scene.command("show", child.id)
    yield f"`show`, {LOOK.lower()}"
    with scene.worker():
        scene.wait_for_runs(scene.size + 1)
    yield "They finish, and it runs"
    for verb in ("cancel", "delete"):
        scene.command(verb, _child_of_many(scene).id, "--yes")
        yield f"`{verb}` of the child"


def _run_past_them(scene, runs=1):
    scene.look()
    yield LOOK
    with scene.worker():
        scene.wait_for_runs(runs)
    yield "The job behind them runs"


def dead_ids_on_a_list(scene):
    scene.for_each(scene.ids(), lambda pipeline, job_id: pipeline.rpush(scene.queue.key, job_id))
    scene.queue.enqueue(work.noop_async)
    yield from _run_past_them(scene)


def dead_ids_in_the_scheduled_set(scene):
    scene.for_each(scene.ids(), lambda pipeline, job_id: pipeline.zadd(SCHEDULED, {job_id: int(job_id)}))
    scene.queue.enqueue_in(timedelta(milliseconds=1), work.noop_async)
    yield from _run_past_them(scene)


def _sort_into_one_lane(scene):
    scene.queue.pause()
    ids = scene.enqueue(keys=1)
    with scene.worker():
        scene.wait(lambda: not scene.seeder.exists(scene.queue.key), "they are not sorted by key")
    scene.queue.resume()
    return ids


def dead_ids_in_a_lane(scene):
    ids = _sort_into_one_lane(scene)
    yield "They are sorted by key, while they live"
    scene.for_each(ids[:-1], lambda pipeline, job_id: pipeline.unlink(f"rq:job:{job_id}"))
    yield from _run_past_them(scene)


def _enqueue_limited(scene):
    return scene.queue.enqueue(work.noop_async, rate_limit=rq.RateLimit(key="api", concurrency=1))


def _into_the_limiter(pipeline, job_id):
    pipeline.zadd("rq:rl:api:rate_limited", {job_id: int(job_id)})


def dead_ids_in_a_rate_limit(scene):
    _enqueue_limited(scene)
    _enqueue_limited(scene)
    scene.for_each(scene.ids(), _into_the_limiter)
    yield from _run_past_them(scene, runs=2)


def _claim_all(scene, lease_count):
    """Takes leases as job processes do, since 100,000 running jobs would need a much larger machine."""
    scene.reset()
    scene.enqueue()
    each, ids = scene.size // lease_count, [f"lease{number}" for number in range(lease_count)]
    for lease_id in ids:
        terms = Terms(name=lease_id, supervisor=lease_id, queues=["default"], slots=each)
        lease, left = Lease(scene.session, lease_id, terms), each
        lease.open()
        while left:
            left -= len(lease.round_trip(want=min(left, MOST_SLOTS), queues=["default"]).claims)
    return ids


def _running_jobs(scene, lease_count):
    leases = _claim_all(scene, lease_count)
    yield "They are claimed"
    for first in range(0, lease_count, MOST_PROCESSES):
        renew_leases(scene.session, leases[first : first + MOST_PROCESSES])
    for lease_id in leases:
        beat_jobs(scene.session, lease_id)
    yield "Their heartbeats"
    scene.look()
    yield LOOK
    scene.queue.limit(concurrency=10)
    yield "A `concurrency` is set"
    with scene.timer():
        scene.wait_for_size("rq:wip:default", 0)
    yield "Their worker dies, and a timer recovers them"


def running_jobs_of_one_lease(scene):
    yield from _running_jobs(scene, 1)
    (lease,) = _claim_all(scene, 1)
    close_lease(scene.session, lease, Cause.CRASHED, "it was killed")
    yield "They are claimed, their process dies, and its worker hands them back"


def running_jobs_ten_to_a_lease(scene):
    yield from _running_jobs(scene, scene.size // 10)


def _change_waiting_jobs(scene, ids):
    """Takes jobs from the middle, which a search of a list reaches last from either end."""
    middle = iter(ids[len(ids) // 2 :])
    scene.look()
    scene.command("jobs", "--state", "waiting", "--page", str(len(ids) // 100))
    yield LOOK
    scene.command("show", next(middle))
    yield "`show` of one"
    scene.queue.reschedule(next(middle), DAY)
    yield "`reschedule` of one"
    scene.queue.cancel(next(middle))
    scene.command("delete", next(middle))
    yield "`cancel` of one, and `delete` of one"
    scene.queue.enqueue(work.noop_async, job_id=next(middle))
    yield "The id of one is used again"
    scene.command("cancel", *[next(middle) for _ in range(len(ids) // 100)])
    yield "`cancel` of one in a hundred, by their ids"
    scene.command("cancel", "--all", "--yes")
    assert scene.seeder.zcard("rq:canceled:default") >= len(ids) - 1, "`cancel --all` has left some"
    yield "`cancel --all`"


def jobs_on_a_list(scene):
    yield from _change_waiting_jobs(scene, scene.enqueue())
    scene.reset()
    scene.enqueue()
    scene.command("empty", "default", "--yes")
    yield "`empty`"


def jobs_in_a_lane(scene):
    ids = _sort_into_one_lane(scene)
    yield "They are sorted by key"
    yield from _change_waiting_jobs(scene, ids)


def jobs_in_a_rate_limit(scene):
    _enqueue_limited(scene)
    yield from _change_waiting_jobs(
        scene, scene.copy(_enqueue_limited(scene), scene.ids(), _into_the_limiter)
    )


def failed_jobs(scene):
    scene.enqueue(work.fail)
    worker = partial(scene.worker, "--log-level CRITICAL")
    with worker():
        scene.wait_for_size(FAILED, scene.size)
    yield "They fail"
    scene.look()
    scene.command("errors")
    yield f"`errors`, {LOOK.lower()}"
    scene.command("requeue", "--all", "--yes")
    with worker():
        scene.wait_for_size(FAILED, scene.size)
    yield "`requeue --all`, and they fail again"
    with scene.timer():
        scene.command("delete", "--all", "--yes")
        scene.wait_for_rest()
    yield "`delete --all`"


def jobs_that_wait_for_code(scene):
    (folder := scene.bench.folder / "newer").mkdir(exist_ok=True)
    (folder / "newer_code.py").write_text("from speed.apps.work import noop_async")
    scene.enqueue("newer_code.noop_async")
    with scene.worker("--code-version v1 --wait-for-code 1h --log-level CRITICAL"):
        scene.wait_for_size(SCHEDULED, scene.size)
        yield "A worker can't import them"
        scene.look()
        yield LOOK
    with scene.worker(f"--code-version v2 --path {folder}"):
        scene.wait_for_runs(scene.size)
    yield "Another can, and they run"


CASES = {
    case.__name__: case
    for case in (
        keys_under_one_rule,
        keys_with_their_own_rules,
        keys_that_hold,
        dependents_of_one_parent,
        parents_of_one_child,
        dead_ids_on_a_list,
        dead_ids_in_the_scheduled_set,
        dead_ids_in_a_lane,
        dead_ids_in_a_rate_limit,
        running_jobs_of_one_lease,
        running_jobs_ten_to_a_lease,
        jobs_on_a_list,
        jobs_in_a_lane,
        jobs_in_a_rate_limit,
        failed_jobs,
        jobs_that_wait_for_code,
    )
}
