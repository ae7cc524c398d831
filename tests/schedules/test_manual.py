"""The examples of docs/stored-schedules.md."""

import shlex

from support import manual

PAGE = [manual.ROOT / "docs" / "stored-schedules.md"]


def test_the_python_examples_pass(rig):
    conftest = manual.blocks("python", [manual.ROOT / "docs" / "testing.md"])[0]
    for example in (conftest, *manual.blocks("python", PAGE)):
        (rig.folder / example.splitlines()[0].removeprefix("# ")).write_text(example)
    run = rig.python("-m", "pytest", "-W", "error", env={"TEST_REDIS_URL": rig.server.url})
    assert (run.exit_code(60), " 1 passed" in run.log) == (0, True)


def test_the_commands_work(rig, queue, run):
    queue.set_schedule("report-42", "a.b", cron="0 7 * * MON")
    for line in "".join(manual.blocks("sh", PAGE)).splitlines():
        run(*shlex.split(line)[1:])
    assert (queue.count, queue.get_schedule("report-42")) == (1, None)
