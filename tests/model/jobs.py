"""The model: where each job of one queue is, and which may start. It knows nothing of Redis."""

import math
from collections import Counter
from dataclasses import dataclass, field

UNSTARTED = ("deferred", "scheduled", "waiting")
UNENDED = (*UNSTARTED, "running")
CRASHES_OF_A_SUSPECT, MOST_CRASHES = 2, 3
LIMITER_SLOTS = 2
FIRST = -1


@dataclass(eq=False)
class Job:
    id: str
    call: int  # its argument, which tells it from other jobs with its id
    key: str | None = None
    ttl: int | None = None
    is_limited: bool = False  # by RQ's RateLimit
    debounce: str | None = None
    parents: tuple = ()
    allows_failure: bool = False
    state: str = ""
    due: float = 0
    expires: float = math.inf
    turn: float | None = None  # among the jobs of its key, lowest first. None if nothing is promised
    keeps_turn: bool = False  # it goes first when it is due
    asks_for_front: bool = False  # RQ keeps that, and heeds it at some of the job's later moves
    hold: str | None = None  # what it holds back while it snoozes: its key or its queue
    crashes: int = 0
    is_stopped: bool = False
    blocked_by: set = field(default_factory=set)  # parents that have ended badly, and not well since
    has_old_status: bool = False  # from a late save()


@dataclass(eq=False)
class Attempt:
    job: Job
    worker: str
    claim: object
    owns_job: bool = True  # until that is canceled, deleted, replaced or started again
    must_stop: bool = False


@dataclass
class Model:
    now: float
    jobs: dict = field(default_factory=dict)
    attempts: list = field(default_factory=list)
    debounced: dict = field(default_factory=dict)  # by name, the job that the next call replaces
    paused_until: float = 0
    limits: dict = field(default_factory=dict)  # by (rate or concurrency; queue, each key or a key)
    # Time passes in steps longer than any rate's interval, so a rate allows one start between two of them.
    rate_spent: set = field(default_factory=set)
    keys_of_suspects: set = field(default_factory=set)  # a limited one waits a moment for its suspect
    rate_perhaps_spent: set = field(default_factory=set)  # also by starts under earlier rules
    in_limiter: set = field(default_factory=set)  # RQ's record decides which of the limited jobs these are
    # An id stays among the waiting when its job expires, is enqueued again, or is taken from a place that
    # stock RQ doesn't know. As under RQ, it may start whichever job has that id and waits nowhere else.
    spare_entries: Counter = field(default_factory=Counter)
    # RQ leaves (state, id) in a registry when a job repeats or expires, and when it reuses an id.
    leftovers: set = field(default_factory=set)
    # RQ leaves a job's results and sets of relatives when it empties a queue or a `ttl` ends, and
    # gives no expiry to the set of dependents that it makes for a parent that has one.
    littered: set = field(default_factory=set)

    def having(self, *states):
        return [job for job in self.jobs.values() if job.state in states]

    def children(self, parent_id):
        return [job for job in self.having("deferred") if parent_id in job.parents]

    # Moves

    def move(self, job, state, keep=None):
        """Every change of state comes here. The job expires after `keep` seconds, if that is given."""
        for attempt in self.attempts:
            attempt.owns_job &= attempt.job.id != job.id
        job.state, job.hold, job.keeps_turn, job.has_old_status = state, None, False, False
        if state != "canceled":
            job.expires = self.now + keep if keep else math.inf

    def queue(self, job):
        self.move(job, "waiting", job.ttl)
        job.turn, job.is_stopped = None if job.asks_for_front else self.now, False

    def queue_first(self, job):
        self.move(job, "waiting")
        job.turn = FIRST

    def schedule(self, job, due):
        self.move(job, "scheduled")
        job.due = due

    def add(self, job, due=0):
        self.jobs[job.id], job.due = job, due
        if all(self.is_met(job, parent) for parent in job.parents):
            self.release(job)
        else:
            self.move(job, "deferred")
            job.blocked_by = {each for each in job.parents if self.jobs[each].state == "failed"}
            job.blocked_by -= {each for each in job.parents if self.is_met(job, each)}
            self.littered |= {each for each in job.parents if self.jobs[each].expires < math.inf}

    def release(self, job):
        if job.due > self.now:
            self.schedule(job, job.due)
        else:
            self.queue(job)

    def remove(self, job):
        self.move(job, "gone")
        del self.jobs[job.id]

    def withdraw(self, job, action, *, is_ours):
        if is_ours and job.state != "finished":
            self.mark_children(job)
        if action == "cancel":
            self.move(job, "canceled")
        else:
            self.remove(job)

    def promote(self):
        for job in self.having("scheduled"):
            if job.due <= self.now:
                (self.queue_first if job.keeps_turn else self.queue)(job)

    def pass_time(self):
        self.rate_spent, self.rate_perhaps_spent, self.keys_of_suspects = set(), set(), set()
        for job in [job for job in self.jobs.values() if job.expires <= self.now]:
            if job.state == "waiting":
                self.spare_entries[job.id] += 1
            elif job.state == "canceled":
                self.leftovers.add(("canceled", job.id))
            if job.state in ("waiting", "canceled"):
                self.littered.add(job.id)
            self.remove(job)

    # Dependents

    def is_met(self, child, parent_id):
        parent = self.jobs.get(parent_id)
        if not parent:
            return parent_id not in child.blocked_by
        has_failed = parent.state == "failed" and not parent.is_stopped
        return parent.state == "finished" or (has_failed and child.allows_failure)

    def mark_children(self, parent):
        for child in self.children(parent.id):
            if self.is_met(child, parent.id):
                child.blocked_by.discard(parent.id)
            else:
                child.blocked_by.add(parent.id)

    def release_children(self, parent):
        self.mark_children(parent)
        for child in self.children(parent.id):
            if all(self.is_met(child, each) for each in child.parents):
                self.release(child)

    def is_stranded(self, child, *, or_perhaps=False):
        """Whether it waits in vain. A parent that is gone may have finished, and another can still end."""
        states = {self.jobs[each].state if each in self.jobs else "gone" for each in child.parents}
        if child.blocked_by - set(self.jobs) or "canceled" in states:
            return True
        return "gone" in states and (or_perhaps or states == {"gone"})

    # Attempts

    def limit_of(self, kind, key):
        return key and self.limits.get((kind, key), self.limits.get((kind, "each key")))

    def obstacle(self, job, *, or_perhaps=False):
        """Why a waiting job can't start.

        Only perhaps in the way are a start under earlier rules, and an attempt that has lost its job:
        a limit that is set later need not count either.
        """
        running = [each.job for each in self.attempts if each.owns_job or or_perhaps]
        of_its_key = [each for each in running if each.key == job.key]
        spent = self.rate_perhaps_spent if or_perhaps else self.rate_spent
        holders = [each for each in self.jobs.values() if each.hold]
        has_limit = self.limit_of("rate", job.key) or self.limit_of("concurrency", job.key)
        obstacles = {
            "a pause": self.paused_until > self.now,
            "a hold": any(each.hold == "queue" or each.key == job.key for each in holders),
            "the queue's concurrency": len(running) >= self.limits.get(("concurrency", "queue"), math.inf),
            "its key's concurrency": len(of_its_key) >= (self.limit_of("concurrency", job.key) or math.inf),
            "the queue's rate": ("rate", "queue") in self.limits and "queue" in spent,
            "its key's rate": self.limit_of("rate", job.key) and job.key in spent,
            "a suspect of its key": or_perhaps and has_limit and job.key in self.keys_of_suspects,
            "RQ's limiter": job.id in self.in_limiter,
            "a run of its debounce name": self.overlaps(job),
        }
        return next((name for name, applies in obstacles.items() if applies), None)

    def overlaps(self, job):
        return job.debounce and any(each.job.debounce == job.debounce for each in self.attempts)

    def has_a_turn(self, job):
        waits_aside = job.is_limited or job.debounce or job.crashes >= CRASHES_OF_A_SUSPECT
        return job.turn is not None and not waits_aside and not self.spare_entries[job.id]

    def start(self, job, worker, claim):
        if job.state != "waiting":
            self.spare_entries[job.id] -= 1
            if job.state != "running":
                self.leftovers.add((job.state, job.id))
        self.move(job, "running")
        job.is_stopped = False
        self.attempts.append(Attempt(job, worker, claim))
        if self.debounced.get(job.debounce) is job:
            del self.debounced[job.debounce]
        self.rate_perhaps_spent |= {"queue", job.key}
        if ("rate", "queue") in self.limits:
            self.rate_spent.add("queue")
        if self.limit_of("rate", job.key):
            self.rate_spent.add(job.key)

    def end(self, attempt, kind, keep=None, delay=0, hold=None):
        self.attempts.remove(attempt)
        if not attempt.owns_job:
            return
        job = attempt.job
        job.crashes, job.is_stopped = 0, kind == "stopped"
        if kind in ("finished", "repeated", "failed", "stopped"):
            self.move(job, "failed" if kind in ("failed", "stopped") else "finished", keep)
            self.release_children(job)
        if kind == "repeated":
            self.leftovers.add(("finished", job.id))
        if delay:
            self.schedule(job, self.now + delay)
            job.hold, job.keeps_turn = hold, bool(hold)
        elif kind in ("repeated", "retried", "snoozed"):
            self.queue(job)
        elif keep == 0:
            self.remove(job)

    def lose(self, worker, keep, *, has_crashed):
        lost = [each for each in self.attempts if each.worker == worker]
        for attempt in lost:
            job = attempt.job
            if not attempt.owns_job or attempt.must_stop:
                self.end(attempt, "stopped", keep)
            elif has_crashed and job.crashes + 1 >= MOST_CRASHES and len(lost) == 1:
                self.end(attempt, "failed", keep)
            else:
                self.attempts.remove(attempt)
                job.crashes += has_crashed
                self.queue_first(job)
