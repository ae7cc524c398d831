"""Operations of workers and the timer, and the passing of time."""

from rq.job import Job as RqJob

from model import checks
from model.jobs import CRASHES_OF_A_SUSPECT, Job
from model.walk import DELAYS, KEEP, KEYS, operation


@operation(16, is_core=True)
def claim(walk, worker=None, want=None):
    model = walk.model
    worker, want = worker or walk.random.choice(("first", "second")), want or walk.random.choice((1, 1, 3))
    claims = walk.driver.claim(worker, want)
    walk.note("claim", worker, f"wants {want}, gets", [claim.job_id for claim in claims])
    suspects = [job for job in model.having("waiting") if job.crashes >= CRASHES_OF_A_SUSPECT]
    model.keys_of_suspects |= {job.key for job in suspects}
    for claim in claims:
        checks.check_start(model, worker, claim)
        model.start(model.jobs[claim.job_id], worker, claim)
    if overlapping := [job for job in model.having("waiting") if model.overlaps(job)]:
        walk.look()
        for job in overlapping:  # a claim that meets one puts it off for a moment
            if job.id in walk.view.listed["scheduled"]:
                model.schedule(job, model.now + 1)
    if len(claims) < want:
        checks.check_none_may_start(model, suspects=worker == "solo")


@operation(4, is_core=True)
def renew(walk):
    walk.note("renew", "second")
    walk.driver.renew("second")


@operation(5, is_core=True)
def claim_all(walk):
    """Only an ordinary claim finds that a job is a suspect."""
    model = walk.model
    claim(walk, "first", 100)
    want = walk.random.choice((1, 100)) if model.having("waiting") else 100
    claim(walk, "solo", want)
    is_open = not any(model.obstacle(Job("", 0, key), or_perhaps=True) for key in (None, *KEYS))
    if is_open and want == 100:
        model.spare_entries.clear()  # these claims have met them all


@operation(20, is_core=True)
def end(walk, attempt=None, kind=None):
    if not walk.model.attempts:
        return
    attempt = attempt or walk.random.choice(walk.model.attempts)
    kinds = ("finished", "finished", "failed", "failed", "retried", "repeated", "snoozed", "snoozed")
    kind, outcome = "stopped" if attempt.must_stop else kind or walk.random.choice(kinds), {}
    if kind in ("finished", "failed", "stopped", "repeated"):
        outcome["keep"] = walk.random.choice((0, KEEP, KEEP)) if kind == "finished" else KEEP
    if kind in ("retried", "repeated", "snoozed"):
        outcome["delay"] = walk.random.choice((0, *DELAYS))
    if kind == "snoozed" and outcome["delay"] and walk.chance("holds", 0.7):
        outcome["hold"] = walk.random.choice(("key", "key", "queue"))
    walk.note("end", attempt.job.id, kind, has_lost_its_job=not attempt.owns_job, **outcome)
    if attempt.job.id not in walk.model.jobs and walk.chance("save_meta", 0.7):
        walk.log[-1] += ", after a save_meta()"
        RqJob(attempt.job.id, connection=walk.driver.redis).save_meta()
    walk.driver.end(attempt.worker, attempt.claim, kind, **outcome)
    walk.model.end(attempt, kind, **outcome)


@operation(6)
def crash(walk):
    if not walk.model.attempts:
        return
    worker = walk.random.choice(walk.model.attempts).worker
    crashes = max(each.job.crashes for each in walk.model.attempts if each.worker == worker)
    if crashes + 1 < CRASHES_OF_A_SUSPECT or "suspects" in walk.features:
        walk.note("crash", worker)
        walk.driver.replace(worker, KEEP, has_crashed=True)
        walk.model.lose(worker, KEEP, has_crashed=True)


@operation(2)
def hand_back(walk):
    """A worker's grace period runs out."""
    if walk.model.attempts:
        worker = walk.random.choice(walk.model.attempts).worker
        walk.note("hand_back", worker)
        walk.driver.replace(worker, KEEP, has_crashed=False)
        walk.model.lose(worker, KEEP, has_crashed=False)


@operation(5, is_core=True)
def wait(walk, seconds=None):
    """The timer is late until `run_timer` comes up."""
    seconds = seconds or walk.random.choice((100, 100, 200))
    walk.note("wait", seconds)
    walk.driver.wait(seconds)
    walk.model.now = walk.driver.now
    walk.model.pass_time()


@operation(6, is_core=True)
def run_timer(walk):
    walk.note("run_timer")
    walk.driver.run_timer()
    walk.model.promote()
