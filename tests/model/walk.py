"""A random walk. Each step applies one operation to the store and to the model, and compares the two.

Time passes in hundreds of seconds, and all that falls due or expires does so halfway between. So nothing
depends on how long the test takes, although Redis's own clock expires the keys.
"""

import itertools
import math
import random

import rq

from model import checks
from model.jobs import UNENDED, UNSTARTED, Model

IDS, KEYS, DELAYS, KEEP = "abcdefghij", ("red", "blue"), (50, 150, 450), 250
# What operations do only in some episodes, which `Walk.chance` asks for.
OPTIONS = (
    *("keys", "ttl", "limiter", "reuse", "unique", "at_front", "many", "holds", "suspects"),
    *("parents", "delayed_children", "stranded", "deleted_queue", "save_meta"),
)
OPERATIONS, CORE = {}, set()


def operation(weight, *, is_core=False):
    """Makes a function of the walk one of its steps. Every episode has the core ones."""

    def register(function):
        OPERATIONS[function.__name__] = function, weight
        if is_core:
            CORE.add(function.__name__)
        return function

    return register


class Walk:
    def __init__(self, driver, seed, without=()):
        self.driver, self.model, self.random = driver, Model(driver.now), random.Random(seed)
        names = (*sorted(OPERATIONS), *OPTIONS)
        assert set(without) <= set(names), f"only these can be left out: {names}"
        # With a few features at a time, each meets the others more often than with all at once.
        self.features = {name for name in names if name in CORE or self.random.random() < 0.6} - set(without)
        if not hasattr(rq, "RateLimit"):  # as in the oldest RQ
            self.features.discard("limiter")
        self.log, self.calls = [], itertools.count()
        self.handles = {}  # by job, the object that its producer has kept
        self.look()

    def run(self, steps):
        chosen = [OPERATIONS[name] for name in sorted(self.features & OPERATIONS.keys())]
        functions, weights = zip(*chosen, strict=True)
        while len(self.log) < steps:
            self.step(*self.random.choices(functions, weights))

    def step(self, function, *args):
        """An operation that finds nothing to act on logs nothing, and is no step."""
        self.driver.wait(0.0001)
        self.model.now, logged = self.driver.now, len(self.log)
        function(self, *args)
        if len(self.log) > logged:
            self.look()
            checks.check_view(self.model, self.view)
            checks.check_limiter(self.model)
            if len(self.log) % 10 == 0:  # it reads each job, which takes longer than all the rest
                checks.check_listings(self.model, self.driver.search())
                if "stranded" in self.features and self.model.having("deferred"):
                    checks.check_stranded(self.model, self.driver.stranded())

    def look(self):
        self.view = self.driver.look(list({*IDS, *self.model.jobs}))
        self.model.in_limiter = self.view.in_limiter

    def note(self, *words, **options):
        given = [f"{name}={value}" for name, value in options.items() if value]
        self.log.append(" ".join(map(str, [*words, *given])))

    def chance(self, feature, probability):
        return feature in self.features and self.random.random() < probability

    def pick(self, *states, unless=lambda job: False):
        """A job that has started and has a spare entry is both waiting and not, so it is left alone."""
        jobs = [job for job in self.model.having(*states) if not unless(job)]
        jobs = [job for job in jobs if job.state in UNSTARTED or not self.model.spare_entries[job.id]]
        return self.random.choice(jobs) if jobs else None

    def pick_id(self):
        """For a new job. An id that something still refers to is where a reuse can go wrong."""
        lingering = sorted(
            {*+self.model.spare_entries, *(each.job.id for each in self.model.attempts)} & {*IDS}
        )
        job_id = self.random.choice(lingering if lingering and self.chance("reuse", 0.25) else IDS)
        old = self.model.jobs.get(job_id)
        is_used = (
            old or self.model.spare_entries[job_id] or any(e.job.id == job_id for e in self.model.attempts)
        )
        # Nothing says what a new job means to the children of one that has ended under its id.
        if self.model.children(job_id) and not (old and old.state in UNENDED):
            return None
        return job_id if not is_used or self.chance("reuse", 0.5) else None

    def read_expiry(self, job):
        """RQ's versions differ in whether a job that they queue keeps the expiry that its key had."""
        seconds = self.driver.redis.ttl(f"rq:job:{job.id}")
        job.expires = self.model.now + seconds if seconds > 0 else math.inf
