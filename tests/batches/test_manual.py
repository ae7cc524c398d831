"""The examples of the guides to batches and progress."""

import shlex
from pathlib import Path

from support import manual

PAGES = manual.how_to("batches", "progress")


def test_the_python_examples_pass(rig):
    manual.check_python_examples(rig, PAGES, Path(__file__).with_name("manual_checks.py"))


def test_the_commands_work(queue, run):
    with queue.batch() as batch:
        pass
    for line in "".join(manual.blocks("sh", PAGES)).splitlines():
        run(*shlex.split(line.replace("BATCH", batch.id))[1:])
