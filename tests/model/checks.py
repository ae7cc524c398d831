"""What must hold between the model and the store."""

import re
from collections import Counter

from model.jobs import CRASHES_OF_A_SUSPECT, LIMITER_SLOTS

STATUSES = {"waiting": ("queued", "rate_limited"), "running": ("started",), "failed": ("failed", "stopped")}
LASTING_KEYS = re.compile(
    r"rq:(queues|rl-keys|rl:scarce|dq:v1:(state|timers|stats:default))"
    r"|rq:canceled:default"  # its entries are checked like any other listing's
)


def check_listings(model, listed):
    """Each job is listed in its own state, and nothing else is, apart from what the model has let stay."""
    for state, ids in listed.items():
        expected = Counter(job.id for job in model.having(state))
        spare = Counter(job_id for where, job_id in model.leftovers if where == state)
        if state == "waiting":
            spare = model.spare_entries
        elif state == "running":  # RQ lists executions, and one that has lost its job still runs
            spare = Counter(each.job.id for each in model.attempts if not each.owns_job)
        missing, extra = expected - Counter(ids), Counter(ids) - expected - spare
        assert not missing, f"not listed as {state}: {list(missing)}"
        assert not extra, f"wrongly listed as {state}: {list(extra)}"


def check_view(model, view):
    check_listings(model, view.listed)
    sizes = {state: len(ids) for state, ids in view.listed.items()}
    assert view.counts == sizes, f"the counts are {view.counts}, and the listings have {sizes}"

    limited = len(view.in_limiter)
    load = view.load.scheduled, view.load.running, view.load.failed_jobs
    expected = sizes["scheduled"], sizes["running"], sizes["failed"]
    assert load == expected, f"the load's scheduled, running and failed are {load}, not {expected}"
    # The jobs in RQ's limiter are held: however the load tells of them, they must start no pod.
    assert view.load.waiting in (sizes["waiting"], sizes["waiting"] - limited), (
        "the load miscounts waiting jobs"
    )
    assert sizes["waiting"] > limited or not view.load.has_jobs_to_start, "the load has jobs that can't start"

    # RQ's own length leaves out the jobs in its limiter, and ours need not count those that wait aside.
    suspects = sum(job.crashes >= CRASHES_OF_A_SUSPECT for job in model.having("waiting"))
    least = len(model.having("waiting")) - limited - suspects
    assert least <= view.length <= sizes["waiting"], f"len(queue) is {view.length}"

    for job_id, status in view.statuses.items():
        if not (job := model.jobs.get(job_id)):
            assert status is None, f"a hash is left of {job_id}, with the status {status!r}"
        elif not job.has_old_status:
            assert status in STATUSES.get(job.state, [job.state]), f"{job_id} is {status}, not {job.state}"


def check_stranded(model, ids):
    surely = {job.id for job in model.having("deferred") if model.is_stranded(job)}
    perhaps = {job.id for job in model.having("deferred") if model.is_stranded(job, or_perhaps=True)}
    assert surely <= ids, f"not listed as stranded: {surely - ids}"
    assert ids <= perhaps, f"wrongly listed as stranded: {ids - perhaps}"


def check_limiter(model):
    waiting = {job.id for job in model.having("waiting") if job.is_limited}
    assert model.in_limiter <= waiting, f"wrongly in RQ's limiter: {model.in_limiter - waiting}"
    attempts = [each for each in model.attempts if each.job.is_limited]
    admitted = (waiting - model.in_limiter) | {each.job.id for each in attempts if each.owns_job}
    admitted |= {job.id for job in model.having("scheduled") if job.is_limited and job.keeps_turn}
    assert len(admitted) <= LIMITER_SLOTS, f"RQ's limiter has admitted {admitted}"
    if model.in_limiter:
        assert len(admitted | {each.job.id for each in attempts}) >= LIMITER_SLOTS, "RQ's limiter has room"


def check_start(model, worker, claim):
    job = model.jobs.get(claim.job_id)
    assert job, f"{claim.job_id} started, and is gone"
    runs_again = job.state in ("running", "finished", "failed") and model.spare_entries[job.id] > 0
    assert job.state == "waiting" or runs_again, f"{job.id} started while {job.state}"
    assert claim.description == f"app.work({job.call})", f"{job.id} started as an earlier job with its id"
    assert not (obstacle := model.obstacle(job)), f"{job.id} started in spite of {obstacle}"
    is_suspect = job.crashes >= CRASHES_OF_A_SUSPECT
    assert is_suspect == (worker == "solo"), f"{job.id} started in {worker} after {job.crashes} crashes"
    if not runs_again and model.has_a_turn(job):
        for other in model.having("waiting"):
            if other.key == job.key and model.has_a_turn(other):
                assert other.turn >= job.turn, f"{job.id} overtook {other.id}"


def check_none_may_start(model, *, suspects):
    for job in model.having("waiting"):
        if (job.crashes >= CRASHES_OF_A_SUSPECT) == suspects:
            assert model.obstacle(job, or_perhaps=True), f"{job.id} may start, and did not"


def check_keys_left(model, keys):
    litter = {
        key
        for each in model.littered
        for key in (f"rq:job:{each}:dependents", f"rq:job::{each}:dependencies", f"rq:results:{each}")
    }
    left = [key for key in keys if key not in litter and not LASTING_KEYS.fullmatch(key)]
    assert not left, f"keys are left: {left}"
