"""Every operation on a job, ours and stock RQ's, against a model of where jobs are and which may start.

    jobs.py     the model                  producers.py, workers.py, changes.py, stock.py   the operations
    checks.py   how the store must agree   walk.py    takes random steps
    driver.py   works the real store

To cover a new feature, add a function with `@operation`, which calls the driver and then the model.

STEPS=100000 walks further. SEED is the first episode's, so a failure's seed repeats it at once, unless it
depends on the order in which Redis pops a set.
WITHOUT=crash,limiter leaves out operations, or the options that walk.py lists, to narrow a failure down.
"""

import os

import pytest

from model import changes, checks, producers, stock, workers  # noqa: F401 (they register their operations)
from model.driver import open_driver
from model.walk import Walk

STEPS, SEED = int(os.environ.get("STEPS", "4800")), int(os.environ.get("SEED", "0"))
WITHOUT = os.environ.get("WITHOUT", "").replace(",", " ").split()
STEPS_PER_EPISODE = 120


def drain(walk):
    """Runs every job that can run, and removes the rest."""
    model = walk.model
    walk.step(changes.clear_limits)
    walk.step(changes.resume)
    while model.attempts or model.having("scheduled", "waiting") or model.spare_entries.total():
        while model.attempts:
            walk.step(workers.end, model.attempts[0], "finished")
        if model.having("scheduled"):
            walk.step(workers.wait, 500)
            walk.step(workers.run_timer)
        walk.step(workers.claim_all)
    walk.step(changes.withdraw_all, "cancel", "deferred")
    for job in model.having("canceled"):
        walk.driver.change("delete", "canceled", job.id)
        model.remove(job)
    walk.step(workers.wait, 500)
    assert not model.jobs


def run_episode(walk):
    walk.run(STEPS_PER_EPISODE)
    drain(walk)
    checks.check_keys_left(walk.model, walk.driver.shut_down())


@pytest.mark.timeout(120 + STEPS // 20)
def test_the_store_agrees_with_the_model(rig):
    for seed in range(SEED, SEED + max(1, STEPS // STEPS_PER_EPISODE)):
        with open_driver(rig.redis, rig.server.url) as driver:
            walk = Walk(driver, seed, WITHOUT)
            try:
                run_episode(walk)
            except BaseException as error:
                error.add_note("\n  ".join([f"With SEED={seed}, after these steps:", *walk.log]))
                raise
