"""Each command and each pool of docs/apps.md runs a job that needs what the example sets up."""

import os
import shlex
import shutil
import sys
from pathlib import Path

import pytest
import yaml

from rq_delayed_operator import manifests
from rq_delayed_operator.manifests.platform import Platform
from support import manual
from support.controller import resource
from support.processes import TESTS, Process
from support.waiting import wait_for

pytestmark = pytest.mark.slow

SECTIONS = manual.sections(manual.ROOT / "docs/apps.md")

# The files that the page names but doesn't show.
SHOP = {
    "shop/__init__.py": "",
    "shop/api.py": "from compat.fastapi_app import app",
    "shop/jobs.py": "from shop import startup\ndef currency(): return startup.currency",
    "shop/monitoring.py": "import compat.sentry_app",
    "shop/startup.py": "def configure(): global currency; currency = 'EUR'",
    "shop/web.py": "from cluster.app.storefront import app",
}


def write_project(rig):
    (rig.folder / "shop").mkdir()
    shutil.copy(TESTS / "compat/site/manage.py", rig.folder)
    shown = manual.blocks("python", [manual.ROOT / "docs/apps.md"])
    for name, code in (SHOP | {block.split()[1]: block for block in shown}).items():
        (rig.folder / name).write_text(code)


def start(rig, line, env=None):
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    log = rig.folder / f"process-{len(rig.processes)}.log"
    rig.processes.append(Process(["sh", "-c", f"exec {line}"], log, rig.env | path | (env or {})))
    return rig.processes[-1]


def examples(title):
    """A section's commands, and then its pools as the operator starts them: each a line and its variables."""
    for block in manual.blocks_in("sh", SECTIONS[title]):
        yield block, {}
    for block in manual.blocks_in("yaml", SECTIONS[title]):
        children = manifests.children(resource(**yaml.safe_load(block)), Platform())
        [container] = children[-1]["spec"]["template"]["spec"]["containers"]
        env = {each["name"]: each["value"] for each in container["env"] if "value" in each}
        del env["RQ_DELAYED_PORT"]  # tests run side by side
        yield shlex.join(container["command"] + container["args"]), env


def returned(job):
    result = wait_for(job.latest_result)
    assert not result.exc_string
    return result.return_value


def django(rig, postgres):
    [report] = postgres.query("INSERT INTO site_report VALUES (DEFAULT, 'loud', '', '') RETURNING id")
    returned(rig.queue.enqueue("compat.site.reports.write", report))
    assert postgres.query(f"SELECT text FROM site_report WHERE id = {report}") == ["TEA"]


def django_task(rig, postgres):
    job = rig.stock_queue("tasks").enqueue(
        "compat.site.quotes.quote", "tea", meta={"backend_name": "default"}
    )
    assert returned(job) == {"order": "tea", "attempt": 1}


def flask(rig, postgres):
    assert returned(rig.queue.enqueue("cluster.app.storefront.charge", ["tea"], 0)) == "1 EUR"


def fastapi(rig, postgres):
    assert returned(rig.queue.enqueue("shop.accounts.count_orders")) == 1


def configured(rig, postgres):
    assert returned(rig.queue.enqueue("shop.jobs.currency")) == "EUR"


def sentry(rig, postgres):
    rig.journal.wait("sentry", rig.queue.enqueue("support.jobs.fail", "bad").id)


def transaction(rig, postgres):
    rig.wait_status("failed", job := rig.queue.enqueue("compat.site.tasks.place_and_fail", "bad"))
    assert "ValueError: bad" in job.latest_result().exc_string
    assert postgres.query("SELECT name FROM site_order") == ["tea"]


CHECKS = {
    "Django": django,
    "django-tasks": django_task,
    "Flask": flask,
    "FastAPI": fastapi,
    "A script": configured,
    "Sentry": sentry,
    "Without a command": configured,
    "Around each job: `--job-context`": transaction,
}
RELOADING = "Reloading in development"


@pytest.mark.parametrize(
    "title", [title for title in SECTIONS if title != RELOADING and any(examples(title))]
)
def test_the_examples_of_a_section_run_its_kind_of_job(rig, postgres, title):
    write_project(rig)
    check = CHECKS[title]
    if check in (django, django_task, transaction):
        assert rig.python("manage.py", "migrate", "--run-syncdb").exit_code() == 0
        postgres.execute("INSERT INTO site_order (name) VALUES ('tea')")
    if check is transaction:
        rig.env["DJANGO_SETTINGS_MODULE"] = "compat.site.settings"
    postgres.execute("CREATE TABLE orders AS SELECT 'tea'")

    for line, env in examples(title):
        worker = start(rig, line, env).wait_for_log("Worker ready")
        check(rig, postgres)
        worker.stop()


def test_after_an_edit_the_running_job_starts_again_on_the_new_code(rig, queue, journal):
    write_project(rig)
    code = "from support.jobs import gated\ndef greet(): gated('greet'); return {!r}"
    (rig.folder / "shop/greetings.py").write_text(code.format("hello"))
    [(line, _)] = examples(RELOADING)
    watcher = start(rig, line)
    job = queue.enqueue("shop.greetings.greet")
    journal.wait("start")

    (rig.folder / "shop/greetings.py").write_text(code.format("good morning"))
    journal.wait("start", count=2)
    journal.open()
    assert returned(job) == "good morning"
    assert "its worker's grace period ran out" in watcher.log  # it was handed back, and not recovered
    watcher.stop()
