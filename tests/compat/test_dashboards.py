"""`rq info` and rq-dashboard, looking at our workers."""

import sysconfig
from datetime import timedelta
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

from support import jobs
from support.browsers import chromium
from support.processes import Process
from support.servers import free_port
from support.waiting import wait_for

MANIFEST = Path(__file__).parents[2] / "examples" / "dashboard.yaml"


@pytest.fixture
def shown(rig, queue, journal):
    """A job for each of RQ's registries, by its name."""
    shown = SimpleNamespace(
        finished=queue.enqueue(jobs.note, "finished"),
        failed=queue.enqueue(jobs.fail_once, "failed"),
        started=queue.enqueue(jobs.gated, "started"),
        scheduled=queue.enqueue_in(timedelta(hours=1), jobs.note, "scheduled"),
    )
    rig.worker("--name", "ours", "--concurrency", "2", "--with-timer")
    for status, job in vars(shown).items():
        rig.wait_status(status, job)
    yield shown

    assert shown.started.get_status() == "started"
    journal.open()
    rig.wait_status("finished", shown.started)
    assert len(journal.entries("start", "started")) == len(shown.started.results()) == 1


@pytest.fixture
def dashboard(rig):
    """Started as the example starts it."""
    (container,) = yaml.safe_load(MANIFEST.read_text())["spec"]["template"]["spec"]["containers"]
    (program, *flags), (variable,) = container["command"], container["env"]
    port = free_port()
    command = [Path(sysconfig.get_path("scripts")) / program, *flags, "--port", port]
    server = Process(command, rig.folder / "dashboard.log", {variable["name"]: rig.server.url}, port=port)
    rig.processes.append(server)
    wait_for(lambda: server.get("/0/data/queues.json"))
    return f"http://127.0.0.1:{port}"


@pytest.fixture
def page():
    with chromium() as browser:
        yield browser.new_page()


def test_rq_info_shows_our_worker_and_its_jobs_and_harms_none(rig, shown):
    info = rig.stock("info", "--raw")
    assert info.exit_code() == 0
    assert "queue default 0, 1 executing, 1 finished, 1 failed" in info.log
    assert "worker ours (" in info.log
    assert "busy default. jobs: 1 finished, 1 failed" in info.log


@pytest.mark.slow
def test_the_dashboard_shows_our_worker_and_jobs_and_requeues_one(rig, dashboard, page, shown):
    requested, failed = [], []
    page.on("request", lambda request: requested.append(request.url))
    page.on("response", lambda response: response.status < 400 or failed.append(response.url))

    page.goto(f"{dashboard}/0/view/workers")
    worker = page.locator("[data-role=worker]").inner_text()
    assert "ours" in worker
    assert shown.started.description in worker

    page.goto(f"{dashboard}/0/view/job/{shown.failed.id}")
    page.get_by_text("ValueError: failed").wait_for()

    for registry in ("scheduled", "started", "finished", "failed"):
        page.goto(f"{dashboard}/0/view/jobs/default/{registry}/10/asc/1")
        assert page.locator("[data-role=job]").get_attribute("data-job-id") == getattr(shown, registry).id
    page.locator("[data-role=requeue-job-btn]").click()
    rig.wait_status("finished", shown.failed)

    assert {url.startswith(f"{dashboard}/") for url in requested} == {True}
    assert not failed
