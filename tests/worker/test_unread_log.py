"""A worker and a timer keep their promises while nothing reads their log, which is a real pipe here."""

import os
import re
import select
import signal
import sys
from contextlib import nullcontext
from datetime import timedelta

import pytest
from rq.command import send_stop_job_command

from support import jobs
from support.processes import Process
from support.waiting import wait_for

JOBS = """
import logging, os, sys, time
from support.journal import Journal

def flood(way):
    Journal().write("start", way)
    text = "x" * 200_000
    if way == "print":
        print(text, file=sys.stderr)
    elif way == "logging":
        logging.warning(text)
    else:
        os.write(2, text.encode())
    time.sleep(600)

def count(lines, width):
    for number in range(lines):
        print(f"line {number} ".ljust(width, "."))
    Journal().write("end", "count")
"""
OWN, LASTING = ("--max-jobs-per-process", 1), ("--concurrency", 2)
BOTH_KINDS = pytest.mark.parametrize("kind", [OWN, LASTING], ids=["own process", "lasting"])


class Pipe:
    """Stands in for a process's log file. A named one lacks RWF_NOWAIT, as all do on older kernels."""

    def __init__(self, rig, *, is_named):
        self._rig, self.parent, self.text = rig, rig.folder, ""
        if is_named:
            os.mkfifo(path := rig.folder / "pipe")
            ends = os.open(path, os.O_RDONLY | os.O_NONBLOCK), os.open(path, os.O_WRONLY)
        else:
            ends = os.pipe()
        os.set_blocking(ends[0], False)
        self._out, self._in = os.fdopen(ends[0], "rb", buffering=0), os.fdopen(ends[1], "wb", buffering=0)

    def open(self, mode):
        return nullcontext(self._in)

    def read_text(self):
        return self.text

    def command(self, *args):
        self._rig.processes.append(Process([sys.executable, "-m", "rq_delayed", *args], self, self._rig.env))
        return self._rig.processes[-1]

    def is_full(self):
        return not select.select([], [self._in], [], 0)[1]

    def fill(self):
        """Before any other writer has it."""
        while not self.is_full():
            self._in.write(b"\n" * 4096)

    def read(self):
        self.text += (self._out.read(1 << 20) or b"").decode()
        return self.text

    def read_until(self, text):
        def has_come():
            while select.select([self._out], [], [], 0.05)[0]:
                self.read()
            return text in self.text

        wait_for(has_come, message=f"no {text!r} in the log")

    def close(self):
        self._out.close()
        self._in.close()


@pytest.fixture
def pipe(rig, request):
    (rig.folder / "noisy.py").write_text(JOBS)
    pipe = Pipe(rig, is_named=hasattr(request, "param"))
    yield pipe
    pipe.close()


@pytest.mark.parametrize(("kind", "way"), [(OWN, "print"), (OWN, "descriptor"), (LASTING, "descriptor")])
def test_a_job_that_has_filled_the_log_is_handed_back(queue, journal, pipe, kind, way):
    job = queue.enqueue("noisy.flood", way)
    worker = pipe.command("worker", "--grace-period", 2, *kind)
    journal.wait("start")
    wait_for(pipe.is_full)
    worker.signal(signal.SIGTERM)
    assert worker.exit_code(15) == 0
    assert (job.get_status(), queue.job_ids) == ("queued", [job.id])


@pytest.mark.parametrize(
    ("way", "setup", "kind"),
    [
        pytest.param("descriptor", "", OWN, id="own process"),
        pytest.param("descriptor", "", LASTING, id="lasting"),
        pytest.param("logging", "logging.basicConfig()", LASTING, id="the app's handler"),
        pytest.param("logging", "logging.basicConfig(filename='/dev/stderr')", LASTING, id="a file handler"),
    ],
)
def test_a_timeout_ends_a_job(rig, queue, pipe, way, setup, kind):
    (rig.folder / "settings.py").write_text(f"import logging\n{setup}")
    job = queue.enqueue("noisy.flood", way, job_timeout=1)
    pipe.command("worker", "--stop-timeout", 0.5, "-c", "settings", *kind)
    rig.wait_status("failed", job)
    assert "JobTimeoutException" in job.latest_result().exc_string


@BOTH_KINDS
def test_a_stop_ends_a_job(rig, queue, journal, pipe, kind):
    job = queue.enqueue("noisy.flood", "descriptor")
    pipe.command("worker", "--stop-timeout", 0.5, *kind)
    journal.wait("start")
    wait_for(pipe.is_full)
    wait_for(lambda: rig.redis.pubsub_channels("rq:pubsub:*"))
    send_stop_job_command(rig.redis, job.id)
    rig.wait_status("stopped", job)


def test_a_timer_promotes_and_stops(rig, queue, pipe):
    pipe.fill()
    timer = pipe.command("timer")
    rig.wait_status("queued", queue.enqueue_in(timedelta(milliseconds=50), jobs.note, "due"))
    timer.stop()


def test_a_supervisor_whose_handler_hangs_hands_back_and_exits(rig, queue, journal):
    (rig.folder / "settings.py").write_text(
        "import logging, time\n"
        "class Hanging(logging.Handler):\n"
        "    def emit(self, record):\n"
        "        if 'Draining' in record.msg: time.sleep(600)\n"
        "logging.root.addHandler(Hanging())\n"
    )
    job = queue.enqueue(jobs.gated, "a")
    worker = rig.worker("--grace-period", 2, "-c", "settings")
    journal.wait("start")
    worker.signal(signal.SIGTERM)
    assert worker.exit_code(15) == 0
    assert job.get_status() == "queued"


def numbers_in(text):
    return [int(number) for number in re.findall(r"^line (\d+) ", text, re.MULTILINE)]


@pytest.mark.parametrize("pipe", ["named"], indirect=True)
@BOTH_KINDS
def test_a_reader_that_comes_back_gets_every_line_in_order(rig, queue, journal, pipe, kind):
    job = queue.enqueue("noisy.count", 2000, 100)
    worker = pipe.command("worker", "--burst", *kind)
    journal.wait("end")
    pipe.read_until("Worker stopped")
    assert worker.exit_code() == 0
    assert numbers_in(pipe.text) == list(range(2000))
    assert f"Job {job.id} on default ended as finished" in pipe.text


def test_a_slow_reader_loses_nothing_of_more_than_a_process_would_hold(queue, pipe):
    queue.enqueue("noisy.count", 3000, 4000)
    worker = pipe.command("worker", "--burst")
    wait_for(lambda: pipe.read() and not worker.alive, 60, interval=0.005)  # a pipe's worth at each look
    assert numbers_in(pipe.read()) == list(range(3000))


def test_what_does_not_fit_is_counted(queue, journal, pipe):
    queue.enqueue("noisy.count", 3000, 4000)
    pipe.command("worker", "--quiet", "--concurrency", 2)
    journal.wait("end")
    pipe.read_until("while nothing read the log")
    dropped = re.findall(r"Dropped ([\d,]+) lines", pipe.text)
    kept = 3000 - sum(int(each.replace(",", "")) for each in dropped)
    wait_for(lambda: pipe.read().count(".\n") == kept)


@BOTH_KINDS
def test_a_job_that_prints_finishes_after_the_reader_has_gone(rig, queue, pipe, kind):
    worker = pipe.command("worker", *kind)
    pipe.read_until("Worker ready")
    pipe.close()
    job = queue.enqueue("noisy.count", 10, 100)
    wait_for(lambda: job.get_status() in ("finished", "failed"))
    assert job.get_status() == "finished"
    worker.stop()
