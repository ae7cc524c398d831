"""The examples of the guides to flow control. Their YAML is tried on the cluster, with all other pages'."""

import shlex
from pathlib import Path

from support import manual

PAGES = manual.how_to("limit-a-queue", "share-a-queue", "debounce", "retry-later")


def test_the_python_examples_pass(rig):
    manual.check_python_examples(rig, PAGES, Path(__file__).with_name("manual_checks.py"))


def test_the_commands_work(rig):
    lines = "".join(manual.blocks("sh", PAGES)).splitlines()
    commands = [rig.command(*shlex.split(line, comments=True)[1:]) for line in lines]
    assert [command.exit_code(60) for command in commands] == [0] * 7
