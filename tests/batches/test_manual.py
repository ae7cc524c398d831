"""The examples of docs/batches.md."""

import shlex

from support import manual

PAGE = [manual.ROOT / "docs" / "batches.md"]


def test_the_python_examples_pass(rig):
    manual.check_python_examples(rig, PAGE)


def test_the_commands_work(queue, run):
    with queue.batch() as batch:
        pass
    for line in "".join(manual.blocks("sh", PAGE)).splitlines():
        run(*shlex.split(line.replace("BATCH", batch.id))[1:])
