"""The examples of docs/stored-schedules.md."""

import shlex

from support import manual

PAGE = [manual.ROOT / "docs" / "stored-schedules.md"]


def test_the_python_examples_pass(rig):
    manual.check_python_examples(rig, PAGE)


def test_the_commands_work(rig, queue, run):
    queue.set_schedule("report-42", "a.b", cron="0 7 * * MON")
    for line in "".join(manual.blocks("sh", PAGE)).splitlines():
        run(*shlex.split(line)[1:])
    assert (queue.count, queue.get_schedule("report-42")) == (1, None)
