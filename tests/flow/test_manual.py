"""The examples of docs/flow-control.md. Its YAML is tried on the cluster, with all other pages'."""

import shlex

from support import manual

PAGE = [manual.ROOT / "docs" / "flow-control.md"]


def test_the_python_examples_pass(rig):
    manual.check_python_examples(rig, PAGE)


def test_the_commands_work(rig):
    lines = "".join(manual.blocks("sh", PAGE)).splitlines()
    commands = [rig.command(*shlex.split(line)[1:]) for line in lines]
    assert [command.exit_code(60) for command in commands] == [0] * 9
