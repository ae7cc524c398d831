import os
import pty
import subprocess
import sys

import pytest

from rq_delayed.logs.outages import Trouble
from rq_delayed.store.flow import rules as flows
from rq_delayed.store.session import Session
from support import jobs

END = b"the end"
AT_ONCE = """
import runpy
from rq_delayed.cli import progress
progress.SHOW_AFTER_SECONDS = -1
runpy.run_module("rq_delayed", run_name="__main__")
"""


@pytest.mark.parametrize(
    ("args", "label"),
    [(["release"], "Releasing"), (["delete", "--state", "waiting", "--func", "note", "--yes"], "Delete")],
)
def test_a_bar_fills_on_a_terminal_and_stays_out_of_a_pipe(rig, queue, args, label):
    def run(stderr):
        for number in range(5):
            queue.with_key(number).enqueue(jobs.note, "a")
        flows.sweep(Session(rig.redis, Trouble()), ["default"])  # sorts them by key
        command = [sys.executable, "-c", AT_ONCE, *args]
        return subprocess.run(command, env=os.environ | rig.env, stderr=stderr, check=True)

    ours, theirs = pty.openpty()
    run(theirs)
    os.write(theirs, END)  # A terminal passes output on in its own time, and in pieces.
    shown = b""
    while END not in shown:
        shown += os.read(ours, 100_000)
    for end in (ours, theirs):
        os.close(end)

    assert label.encode() in shown
    assert b"5/5" in shown
    assert b"5/5" not in run(subprocess.PIPE).stderr
