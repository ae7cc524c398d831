"""What a job held is freed when it ends, however it ends."""

import sys
from pathlib import Path

import pytest

from faults import untidy_app as app
from faults.checks import has_ended
from support.kinds import LASTING
from support.waiting import wait_for

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="a process's size is read from /proc")

# Above the size up to which the C library keeps freed memory for the thread that had it.
MEGABYTES = 40
SIZE = MEGABYTES * 2**20


def measure(rig, field):
    job = rig.queue.enqueue(app.megabytes, field)
    rig.wait_status("finished", job)
    return job.return_value()


@pytest.mark.parametrize(
    ("function", "flags", "jobs_worth"),
    [
        (app.hold_and_raise, (), 1),
        (app.hold_and_raise, ("--concurrency", 4), 2),
        (app.hold_and_raise, ("--worker-class", "support.apps.WrappingWorker"), 2),
        (app.hold_and_raise_async, ("--concurrency", 4), 2),
        (app.hold_in_a_cycle, (), 2),
    ],
    ids=["raises", "on a thread", "in perform_job", "coroutine", "its own cycle"],
)
def test_a_process_does_not_grow_with_each_job(rig, queue, function, flags, jobs_worth):
    rig.worker(*LASTING, *flags)
    before = measure(rig, "VmRSS")

    for _ in range(12):
        job = queue.enqueue(function, SIZE)
        wait_for(lambda job=job: has_ended(job))

    assert measure(rig, "VmHWM") - before < (jobs_worth + 0.5) * MEGABYTES


def test_an_idle_process_frees_what_its_last_jobs_left(rig, queue, journal):
    rig.worker("--concurrency", 4)
    before = measure(rig, "VmRSS")
    for name in "abcd":
        queue.enqueue(app.hold_until_all_do, name, SIZE)
    status = Path(f"/proc/{journal.wait('start', count=4)[0].pid}/status")

    journal.open()

    def growth():
        return int(status.read_text().partition("VmRSS:")[2].split()[0]) / 1024 - before

    wait_for(lambda: growth() < MEGABYTES / 2, message="it has not shrunk")
