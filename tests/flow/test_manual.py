"""The examples of docs/flow-control.md. Its YAML is tried on the cluster, with all other pages'."""

import shlex

from support import manual

PAGE = [manual.ROOT / "docs" / "flow-control.md"]


def test_the_python_examples_pass(rig):
    conftest = manual.blocks("python", [manual.ROOT / "docs" / "testing.md"])[0]
    examples = manual.blocks("python", PAGE)
    for example in (conftest, *examples):
        (rig.folder / example.splitlines()[0].removeprefix("# ")).write_text(example)
    run = rig.python("-m", "pytest", "-W", "error", env={"TEST_REDIS_URL": rig.server.url})
    assert run.exit_code(60) == 0
    assert f" {''.join(examples).count('def test_')} passed" in run.log


def test_the_commands_work(rig):
    lines = "".join(manual.blocks("sh", PAGE)).splitlines()
    commands = [rig.command(*shlex.split(line)[1:]) for line in lines]
    assert [command.exit_code(60) for command in commands] == [0] * 9
