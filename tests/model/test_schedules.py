"""Stored schedules against a model that only lists due times, while they are set, changed and deleted.

Timers fire in steps, with plans that may be stale, so any change can fall between a question and its answer.
STEPS and SEED are as in test_model.py.
"""

import os
import random
from dataclasses import dataclass, field
from datetime import timedelta

import pytest

from rq_delayed.model.plans import answer
from rq_delayed.model.recurrence import milliseconds_of, moment_of
from rq_delayed.store.schedules.firing import fire_due
from rq_delayed.store.schedules.planning import for_script
from schedules.stage import QUEUES, due_of, open_stage

STEPS, SEED = int(os.environ.get("STEPS", "3000")), int(os.environ.get("SEED", "0"))
STEPS_PER_EPISODE = 150
NAMES = "abcd"
MINUTE = 60_000


@dataclass
class Modelled:
    options: dict
    length: int = 0
    phase: int = 0
    first: int = 0  # no due time is before this
    is_suspended: bool = False
    owed: list = field(default_factory=list)  # due, and not yet seen to be dealt with
    dealt_with: int = 0
    runs: int = 0

    @property
    def is_spent(self):
        return self.runs >= (self.options["max_runs"] or 10**9)

    def fall_due(self, after, until):
        if self.options["end"]:
            until = min(until, milliseconds_of(self.options["end"]))
        after = max(after, self.first - 1)
        if not (self.is_suspended or self.is_spent):
            self.owed += range(
                after + self.length - (after - self.phase) % self.length, until + 1, self.length
            )


class Walk:
    def __init__(self, stage, seed):
        self.stage, self.random, self.schedules = stage, random.Random(seed), {}
        self.plans, self.log, self.waiting = [{}, {}], [], []

    @property
    def now(self):
        return milliseconds_of(self.stage.now)

    def step(self):
        operations = [self.set, self.edit, self.suspend, self.resume, self.delete, self.end_runs]
        operation = self.random.choice(
            operations + [self.set] + [self.wait, self.timer_step, self.timer_pass] * 6
        )
        name = self.random.choice(NAMES)
        if name in self.schedules or operation not in operations[1:5]:
            self.log.append(f"{self.stage.now:%T.%f} {operation.__name__} {name}")
            operation(name)
            self.check()

    def set(self, name):
        pick = self.random.choice
        start = pick([None, None, self.now + pick([1, 1500, 3 * MINUTE]), self.now - 10 * MINUTE - 7])
        minutes = pick([1, 2, 5])
        timing = pick([{"every": pick([1, 7.5, 60])}, {"cron": f"*/{minutes} * * * *"}])
        timing |= {"start": start and moment_of(start)}
        options = {
            "end": pick([None, None, moment_of(self.now + pick([4, 9]) * MINUTE)]),
            "max_runs": pick([None, None, 3]),
            "starting_deadline": pick([0, 20, 3600]),
            "concurrency_policy": pick(["Allow", "Allow", "Forbid"]),
        }
        earlier = self.schedules.get(name)
        if earlier and all(earlier.options.get(key) == value for key, value in timing.items()):
            return
        self.log.append(f"    {timing | options}")
        schedule = self.schedules.setdefault(name, Modelled({}))
        schedule.options, schedule.first = timing | options, start or 0
        schedule.length = int(timing["every"] * 1000) if "every" in timing else minutes * MINUTE
        schedule.phase = (start or self.now) if "every" in timing else 0
        self.edit(name)
        self.check(must_be_settled={name})

    def edit(self, name):
        queue = self.random.choice([self.stage.queue, self.stage.other])
        self.schedules[name].call = (queue.name, [len(self.log)])
        queue.set_schedule(name, "a.b", args=[len(self.log)], **self.schedules[name].options)

    def suspend(self, name):
        self.stage.queue.suspend_schedule(name)
        self.schedules[name].is_suspended = True
        self.check(must_be_settled={name})

    def resume(self, name):
        self.stage.queue.resume_schedule(name)
        self.schedules[name].is_suspended = False

    def delete(self, name):
        assert self.stage.queue.delete_schedule(name)
        del self.schedules[name]

    def end_runs(self, _):
        for job in self.waiting:
            job.cancel()
        self.waiting.clear()

    def wait(self, _):
        before = self.now
        self.stage.wait(timedelta(milliseconds=self.random.choice([1, 999, 1000, 7500, MINUTE, 4 * MINUTE])))
        for schedule in self.schedules.values():
            schedule.fall_due(before, self.now)

    def timer_step(self, _):
        """One call of one of two timers, which then plans and may be away for any time."""
        plans = self.random.choice(self.plans)
        fired = fire_due(self.stage.session, QUEUES, plans, {})
        plans.update({question: for_script(answer(question, fired.now)) for question in fired.questions})

    def timer_pass(self, _):
        must_run = {
            name: schedule.owed[-1]
            for name, schedule in self.schedules.items()
            if schedule.owed
            and schedule.options["concurrency_policy"] == "Allow"
            and self.now - schedule.owed[-1] <= 1000 * max(1, schedule.options["starting_deadline"])
        }
        self.stage.fire()
        assert self.check(must_be_settled=NAMES).items() >= must_run.items()

    def check(self, must_be_settled=()):
        """Returns the due time of each new run."""
        fired = {}
        for queue in (self.stage.queue, self.stage.other):
            while queue.count:
                job = queue.fetch_job(queue.pop_job_id())
                name, due = job.meta["schedule"], milliseconds_of(due_of(job))
                schedule = self.schedules[name]  # so it has not been deleted
                assert due in schedule.owed, "it is early, twice, or at no due time"
                assert (name not in fired, (job.origin, job.args)) == (True, schedule.call)
                assert not schedule.is_spent
                fired[name], schedule.runs = due, schedule.runs + 1
                self.waiting.append(job)
        for name in NAMES:
            found, schedule = self.stage.queue.get_schedule(name), self.schedules.get(name)
            assert bool(found) == bool(schedule)
            if found:
                newly = found.runs + found.skipped + found.missed - schedule.dealt_with
                assert (found.runs, 0 <= newly <= len(schedule.owed)) == (schedule.runs, True)
                assert name not in fired or fired[name] == schedule.owed[newly - 1]
                schedule.dealt_with += newly
                schedule.owed = [] if schedule.is_spent and name in fired else schedule.owed[newly:]
                assert name not in must_be_settled or not schedule.owed, "a due time is missed with no count"
        return fired


@pytest.mark.timeout(120 + STEPS // 20)
def test_each_due_time_fires_once_or_is_counted(rig):
    runs = 0
    for seed in range(SEED, SEED + max(1, STEPS // STEPS_PER_EPISODE)):
        rig.redis.flushall()
        with open_stage(rig.redis) as stage:
            walk = Walk(stage, seed)
            try:
                for _ in range(STEPS_PER_EPISODE):
                    walk.step()
                for name in list(walk.schedules):
                    walk.delete(name)
                assert rig.redis.keys("*schedule*") == []
            except BaseException as error:
                error.add_note("\n  ".join([f"With SEED={seed}, after these steps:", *walk.log]))
                raise
            runs += len(rig.redis.keys("rq:job:*"))
    assert runs > STEPS // 30
