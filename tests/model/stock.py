"""Operations of stock RQ, which knows none of our places and fields."""

from datetime import timedelta
from functools import partial

import rq
from rq.job import Job as RqJob

from model.driver import LIMITER
from model.jobs import FIRST, LIMITER_SLOTS, UNENDED, Job
from model.walk import DELAYS, operation


@operation(3)
def stock_enqueue(walk):
    """Also an id that waits or has ended. RQ writes over its hash, so only where that has no options."""
    job_id = walk.pick_id()
    old = walk.model.jobs.get(job_id)
    if not job_id or (old and (old.state in ("scheduled", "deferred") or old.is_limited or old.ttl)):
        return
    job = Job(job_id, next(walk.calls), is_limited=not old and walk.chance("limiter", 0.4))
    delay = 0 if old else walk.random.choice((0, 0, 0, *DELAYS))
    walk.note("stock_enqueue", job_id, over=old and old.state, delay=delay, is_limited=job.is_limited)
    options = {"rate_limit": rq.RateLimit(LIMITER, LIMITER_SLOTS)} if job.is_limited else {}
    send = (
        partial(walk.driver.stock.enqueue_in, timedelta(seconds=delay))
        if delay
        else walk.driver.stock.enqueue
    )
    walk.handles[job] = send("app.work", job.call, job_id=job_id, **options)
    walk.model.add(job, delay and walk.model.now + delay)
    walk.read_expiry(job)
    if old and old.state == "waiting":
        walk.model.spare_entries[job_id] += 1
    elif old and old.state != "running":
        walk.model.leftovers.add((old.state, job_id))


def stock_withdraw(walk, action, *states):
    # RQ goes by the status to find a job's registry.
    if job := walk.pick(*states, unless=lambda job: job.has_old_status):
        walk.note(f"stock_{action}", job.id, job.state)
        getattr(RqJob.fetch(job.id, connection=walk.driver.redis), action)()
        if job.state == "waiting" and job.id not in (*walk.view.on_list, *walk.view.in_limiter):
            walk.model.spare_entries[job.id] += 1
        held = job.hold
        walk.model.withdraw(job, action, is_ours=False)
        if held:  # RQ tells us nothing, so only a timer finds that the hold has lost its job
            walk.driver.run_timer()
            walk.model.promote()


@operation(2)
def stock_cancel(walk):
    stock_withdraw(walk, "cancel", *UNENDED)


@operation(2)
def stock_delete(walk):
    stock_withdraw(walk, "delete", *UNENDED, "finished", "failed", "canceled")


@operation(1)
def stock_empty(walk):
    """It deletes the job of each id on RQ's list, and frees no place in a registry or its limiter."""
    jobs = [job for job in walk.model.jobs.values() if job.id in walk.view.on_list]
    if any(job.state != "waiting" or job.is_limited for job in jobs):
        return
    action = "delete" if walk.chance("deleted_queue", 0.5) else "empty"
    walk.note(f"stock_{action}_queue", walk.view.on_list)
    getattr(walk.driver.stock, action)()
    for job in jobs:
        walk.model.littered.add(job.id)
        walk.model.remove(job)


@operation(2)
def stock_requeue(walk):
    """The job keeps the expiry of its failure, so a limited one could vanish and leave its slot taken."""
    if job := walk.pick("failed", unless=lambda job: job.is_limited):
        walk.note("stock_requeue", job.id)
        walk.driver.stock.failed_job_registry.requeue(job.id)
        walk.model.queue(job)
        walk.read_expiry(job)


@operation(3)
def late_save(walk):
    """A producer writes back all that it knew when it made the job."""

    def is_unfit(job):
        # RQ's limiter would lose the job, and its old status would make a spare entry look current.
        return job not in walk.handles or job.is_limited or walk.model.spare_entries[job.id]

    if job := walk.pick(*UNENDED, unless=is_unfit):
        walk.note("late_save", job.id, job.state, as_status=walk.handles[job].get_status(refresh=False).value)
        walk.handles[job].save()
        job.has_old_status = True
        if job.turn == FIRST:  # the save wipes what shows that it was handed back
            job.turn = None
