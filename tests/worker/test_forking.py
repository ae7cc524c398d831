"""The worker's own processes don't outlive the ones that forked them."""

import subprocess
import sys

import pytest

ORPHAN = """
import os, sys
from rq_delayed.worker import forking

def child():
    if sys.argv[1] == "dead":
        while os.getppid() == parent:
            os.sched_yield()
    forking.die_with_parent()
    os.write(1, b"ran on")

parent = os.getpid()
pid = forking.fork("child", child)
if sys.argv[1] == "alive":
    os.waitpid(pid, 0)
"""


@pytest.mark.parametrize(("parent", "said"), [("alive", b"ran on"), ("dead", b"")])
def test_a_child_ends_if_its_parent_has_died_before_it_could_ask_to_die_with_it(parent, said):
    done = subprocess.run([sys.executable, "-c", ORPHAN, parent], capture_output=True)
    assert (done.stdout, done.stderr) == (said, b"")
