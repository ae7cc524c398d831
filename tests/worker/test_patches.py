"""The list of run-time patches is what real processes show, no more and no less."""

import pkgutil
import signal
import subprocess
import sys

import pytest

from rq_delayed import testing
from rq_delayed.rq_adapter.versions import CURRENT_JOB_HOLDER
from rq_delayed.worker import patches
from rq_delayed.worker.patches import PATCHES, Scope
from support import attributes

LIST_MODULES = """
import sys, sentry_sdk.integrations.rq, rq_delayed.cli.worker, rq_delayed.cli.timer
print(*(name for name, module in sys.modules.items() if getattr(module, "__spec__", None)))
"""
ONLY_WITH_GEVENT = {"gevent.events.subscribers"}


@pytest.fixture(scope="module")
def modules():
    """All that a worker imports, so that the comparison has a "before" for each."""
    names = subprocess.check_output([sys.executable, "-c", LIST_MODULES], text=True).split()
    return " ".join(name for name in names if not name.startswith("rq_delayed"))


@pytest.fixture
def start(rig, modules):
    program = "from support.attributes import run_command_line; run_command_line()"
    return lambda *args: rig.python("-c", program, *args, env={"MODULES": modules})


def listed(*scopes):
    names = {name for patch in PATCHES if set(patch.scopes) & set(scopes) for name in patch.targets}
    if sys.version_info >= (3, 14):
        names.discard("asyncio.events._event_loop_policy.get_event_loop")
    return {name.replace("_current_job", CURRENT_JOB_HOLDER) for name in names}


def seen(journal, place):
    return set(journal.wait("changes", place)[0].names)


@pytest.mark.parametrize(
    ("flags", "scopes", "in_job"),
    [
        ([], [], []),
        (["--concurrency", 2, "--log-json"], [Scope.JSON_LOG], [Scope.LASTING]),
        (["--worker-class", "support.apps.HorseWorker"], [], [Scope.OWN_HORSE]),
    ],
    ids=str,
)
def test_a_worker_has_the_listed_patches(start, queue, journal, flags, scopes, in_job):
    worker = start("worker", *flags).wait_for_log("Worker ready")
    queue.enqueue(attributes.report_from_job)
    worker.signal(signal.SIGUSR1)
    assert seen(journal, "first process") == listed(Scope.SERVICE, Scope.SUPERVISOR, *scopes)
    assert seen(journal, "job") == listed(Scope.SERVICE, Scope.APP, Scope.JOB, *scopes, *in_job)


def test_an_apps_command_is_patched_only_until_it_calls_work(start, rig, queue, journal):
    script = rig.folder / "work.py"
    script.write_text("from support.attributes import report_from_command; report_from_command()")
    start("worker", "--app", script)
    queue.enqueue(attributes.report_from_job)
    assert seen(journal, "command") == listed(Scope.SERVICE, Scope.APP, Scope.APP_COMMAND) - ONLY_WITH_GEVENT
    assert seen(journal, "job") == listed(Scope.SERVICE, Scope.APP, Scope.JOB)


def test_a_timer_has_the_listed_patches(start, journal):
    start("timer").wait_for_log("Timer started").signal(signal.SIGUSR1)
    assert seen(journal, "first process") == listed(Scope.SERVICE, Scope.SUPERVISOR)


def test_a_test_worker_has_the_listed_patches_and_removes_them(queue):
    before = attributes.snapshot()
    with testing.TestWorker(queue) as worker:
        queue.enqueue(len, "")
        worker.run()
        inside = attributes.changes_since(before)
    copies = {name for name in inside if name.startswith("rq.") and name.endswith(".now")} - {"rq.utils.now"}
    assert inside - copies == listed(Scope.TEST)
    assert not attributes.changes_since(before)


def test_the_list_names_each_module_of_the_package():
    found = [module.name for module in pkgutil.iter_modules(patches.__path__)]
    assert sorted(patch.module for patch in PATCHES) == sorted(found)
