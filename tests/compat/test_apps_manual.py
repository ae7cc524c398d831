"""Each command and each pool in the guides to hosting an app runs a job that needs what it sets up."""

import os
import shlex
import shutil
import sys
from datetime import timedelta
from pathlib import Path

import pytest
import yaml

from compat.web import Web
from rq_delayed_operator import manifests
from rq_delayed_operator.manifests.platform import Platform
from support import manual
from support.controller import resource
from support.processes import TESTS, Process
from support.waiting import wait_for

pytestmark = pytest.mark.slow

GUIDES = ("django", "flask", "fastapi", "own-script", "sentry", "without-kubernetes", "run-many-at-once")
PAGES = [
    *(manual.ROOT / f"docs/how-to/{guide}.md" for guide in GUIDES),
    manual.ROOT / "docs/reference/app-command.md",
]
SECTIONS = {title: text for page in PAGES for title, text in manual.sections(page).items()}

DATABASE = """
import os
from contextlib import asynccontextmanager
from sqlalchemy.ext.asyncio import async_sessionmaker, create_async_engine
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

engine = create_async_engine(f"postgresql+asyncpg://postgres@127.0.0.1:{os.environ['POSTGRES_PORT']}")
Session = async_sessionmaker(engine)

class Base(DeclarativeBase): ...

class Order(Base):
    __tablename__ = "orders"
    name: Mapped[str] = mapped_column(primary_key=True)

@asynccontextmanager
async def lifespan(app):
    yield {"engine": engine}
    await engine.dispose()
"""
DELAY_A_REPORT = """
import datetime, django_rq
from django.db import transaction
from compat.site.models import Report

queue = django_rq.get_queue()
with transaction.atomic():
    report = Report.objects.create(style="loud")
    job = queue.enqueue_in(datetime.timedelta(seconds=0.1), "compat.site.reports.write", report.id)
    assert not queue.fetch_job(job.id)
"""

# What the pages name but don't show.
SHOP = {
    "shop/__init__.py": "",
    "shop/database.py": DATABASE,
    "shop/jobs.py": "from shop import startup\ndef currency(): return startup.currency",
    "shop/monitoring.py": "import compat.sentry_app",
    "shop/settings.py": "from compat.site.settings import *\n",
    "shop/startup.py": "def configure(): global currency; currency = 'EUR'",
    "shop/web.py": "from cluster.app.storefront import app",
}


def write_project(rig):
    (rig.folder / "shop").mkdir()
    shutil.copy(TESTS / "compat/site/manage.py", rig.folder)
    shown = {block.split()[1]: block for block in manual.blocks("python", PAGES)}
    for name in SHOP | shown:
        (rig.folder / name).write_text(SHOP.get(name, "") + shown.get(name, ""))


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


def django_producer(rig, postgres):
    assert rig.python("manage.py", "shell", "-c", DELAY_A_REPORT).exit_code() == 0
    wait_for(lambda: postgres.query("SELECT text FROM site_report") == ["TEA"])


def django_task(rig, postgres):
    job = rig.stock_queue("tasks").enqueue(
        "compat.site.quotes.quote", "tea", meta={"backend_name": "default"}
    )
    assert returned(job) == {"order": "tea", "attempt": 1}


def flask(rig, postgres):
    assert returned(rig.queue.enqueue("cluster.app.storefront.charge", ["tea"], 0)) == "1 EUR"


def fastapi(rig, postgres):
    assert returned(rig.queue.enqueue("shop.api.count_orders")) == 1


def fastapi_producer(rig, postgres):
    answer = Web(rig, "-m", "uvicorn", "shop.api:app", "--port").post("/orders?name=tea")
    assert returned(rig.queue.fetch_job(answer["job"])) == 1


def delayed(rig, postgres):
    assert returned(rig.queue.enqueue_in(timedelta(seconds=0.1), "builtins.len", "tea")) == 3


def side_by_side(rig, postgres):
    gate = f"gate-{len(rig.processes)}"
    jobs = [rig.queue.enqueue("support.jobs.gated", gate) for _ in range(4)]
    rig.journal.wait("start", gate, count=4)
    rig.journal.open(gate)
    rig.wait_status("finished", *jobs)


def configured(rig, postgres):
    assert returned(rig.queue.enqueue("shop.jobs.currency")) == "EUR"


def sentry(rig, postgres):
    rig.journal.wait("sentry", rig.queue.enqueue("support.jobs.fail", "bad").id)


def transaction(rig, postgres):
    rig.wait_status("failed", job := rig.queue.enqueue("compat.site.tasks.place_and_fail", "bad"))
    assert "ValueError: bad" in job.latest_result().exc_string
    assert postgres.query("SELECT name FROM site_order") == ["tea"]


CHECKS = {
    "Run a Django app": django,
    "Use django-tasks": django_task,
    "Run a Flask app": flask,
    "Run a FastAPI app": fastapi,
    "Run your own worker script": configured,
    "Report errors to Sentry": sentry,
    "Run without Kubernetes": delayed,
    "Run many jobs at once": side_by_side,
    "Job contexts": transaction,
}
# For a section's first worker, the app itself adds the job.
FIRST_CHECKS = {django: django_producer, fastapi: fastapi_producer}
RELOADING = "Reload in development"


@pytest.mark.parametrize(
    "title", [title for title in SECTIONS if title != RELOADING and any(examples(title))]
)
def test_the_examples_of_a_section_run_its_kind_of_job(rig, postgres, title):
    write_project(rig)
    check = CHECKS[title]
    if check in (django, django_task, transaction):
        # The tasks' queue is not among the settings that the page shows.
        rig.env["DJANGO_SETTINGS_MODULE"] = "shop.settings" if check is django else "compat.site.settings"
        assert rig.python("manage.py", "migrate", "--run-syncdb").exit_code() == 0
        postgres.execute("INSERT INTO site_order (name) VALUES ('tea')")
    postgres.execute("CREATE TABLE orders (name text)")

    for number, (line, env) in enumerate(examples(title)):
        worker = start(rig, line, env).wait_for_log("Worker ready")
        (check if number else FIRST_CHECKS.get(check, check))(rig, postgres)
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
