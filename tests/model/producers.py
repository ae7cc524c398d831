"""Operations that add a job through DelayedQueue."""

from datetime import timedelta

import pytest
import rq
from rq.exceptions import DuplicateJobError
from rq.job import Dependency

from model.driver import LIMITER
from model.jobs import FIRST, LIMITER_SLOTS, UNSTARTED, Job
from model.walk import DELAYS, KEYS, operation


@operation(22, is_core=True)
def enqueue(walk):
    if not (job_id := walk.pick_id()):
        return
    model, old = walk.model, walk.model.jobs.get(job_id)
    job, delay = Job(job_id, next(walk.calls)), walk.random.choice((0, 0, 0, 0, *DELAYS))
    job.key = walk.random.choice(KEYS) if walk.chance("keys", 0.6) else None
    job.is_limited = walk.chance("limiter", 0.4)
    options = {"rate_limit": rq.RateLimit(LIMITER, LIMITER_SLOTS)} if job.is_limited else {}
    others = [each.id for each in model.jobs.values() if each is not old and each.state != "canceled"]
    if others and walk.chance("parents", 0.35):
        job.parents = tuple(walk.random.sample(others, min(len(others), walk.random.choice((1, 2)))))
        job.allows_failure = walk.random.random() < 0.3
        options["depends_on"] = Dependency(list(job.parents), allow_failure=job.allows_failure)
        delay = delay if "delayed_children" in walk.features else 0
    elif not job.is_limited:  # RQ refuses `unique` with either, and its `ttl` would leave a slot taken
        job.ttl = options["ttl"] = 150 if walk.chance("ttl", 0.4) else None
        options["unique"] = walk.chance("unique", 0.3)
        # A job with no key can't pass those that are already sorted by key.
        options["at_front"] = bool(job.key) and not delay and walk.chance("at_front", 0.2)
    shown = {name: options.get(name) for name in ("unique", "at_front")}
    shown |= {name: getattr(job, name) for name in ("key", "ttl", "is_limited", "parents", "allows_failure")}
    walk.note("enqueue", job_id, over=old and old.state, delay=delay, **shown)
    if options.get("unique") and old and old.state != "canceled":
        with pytest.raises(DuplicateJobError):
            send(walk, job, delay, options)
        return
    walk.handles[job] = send(walk, job, delay, options)
    model.add(job, delay and model.now + delay)
    if options.get("at_front"):
        job.turn, job.asks_for_front = FIRST, True
    if old:
        model.leftovers -= {(state, job_id) for state in ("finished", "failed", "canceled")}
        if old.state == job.state == "waiting":
            model.spare_entries[job_id] += 1


def send(walk, job, delay, options):
    queue = walk.driver.ours.with_key(job.key) if job.key else walk.driver.ours
    is_plain = not (job.parents or job.is_limited or options["unique"])
    if delay and is_plain and walk.chance("many", 0.5):
        data = queue.prepare_data("app.work", [job.call], job_id=job.id, ttl=job.ttl)
        return queue.enqueue_many_at([(timedelta(seconds=delay), data)])[0]
    if delay:
        return queue.enqueue_in(timedelta(seconds=delay), "app.work", job.call, job_id=job.id, **options)
    return queue.enqueue("app.work", job.call, job_id=job.id, **options)


@operation(3)
def debounce(walk):
    name, delay = walk.random.choice(("mail", "index")), walk.random.choice(DELAYS)
    job = Job("", next(walk.calls), debounce=name)
    job.key = walk.random.choice(KEYS) if walk.chance("keys", 0.5) else None
    queue = walk.driver.ours.with_key(job.key) if job.key else walk.driver.ours
    job.id = queue.debounce(name, delay, "app.work", job.call).id
    walk.note("debounce", name, job.id, delay=delay, key=job.key)
    last = walk.model.debounced.get(name)
    if last and last.state in UNSTARTED:
        assert job.id == last.id, "a call did not replace the job that waits"
    else:
        assert job.id not in walk.model.jobs, "a call replaced a job that has started"
    walk.model.debounced[name] = job
    walk.model.add(job, walk.model.now + delay)
