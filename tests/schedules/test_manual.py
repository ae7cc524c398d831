"""The examples of the guides to stored schedules and to leaving rq-scheduler."""

import shlex
from pathlib import Path

from support import manual

PAGES = manual.how_to("stored-schedules", "leave-rq-scheduler")


def test_the_python_examples_pass(rig):
    manual.check_python_examples(rig, PAGES, Path(__file__).with_name("manual_checks.py"))


def test_the_commands_work(rig, queue, run):
    queue.set_schedule("report-42", "a.b", cron="0 7 * * MON")
    for line in "".join(manual.blocks("sh", PAGES)).splitlines():
        run(*shlex.split(line)[1:])
    assert (queue.count, queue.get_schedule("report-42")) == (1, None)
