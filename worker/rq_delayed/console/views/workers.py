"""Workers by version and pod, and one pod's jobs."""

from flask import Blueprint, render_template

from rq_delayed.admin.changes import Action
from rq_delayed.admin.workers import WorkerRow, jobs_of, list_workers
from rq_delayed.console import links
from rq_delayed.console.context import inspect
from rq_delayed.store.health.deaths import read_deaths

pages = Blueprint("workers", __name__)

HOSTS_PER_PAGE = 50
MOST_JOBS = MOST_DEATHS = 50


@pages.get("/workers")
def page() -> str:
    inspector, start = inspect(), links.start()
    hosts: dict[tuple[str, str, str, bool, bool], list[WorkerRow]] = {}
    for worker in (workers := list_workers(inspector)):
        # A row's badges must be true of all its processes.
        row = worker.pool, worker.version, worker.host, not worker.lease, bool(worker.retired)
        hosts.setdefault(row, []).append(worker)
    shown = [hosts[key] for key in sorted(hosts)[start : start + HOSTS_PER_PAGE]]
    return render_template(
        "workers.html",
        now=inspector.now,
        hosts=shown,
        total=len(hosts),
        start=start,
        size=HOSTS_PER_PAGE,
        timers=inspector.timers(),
        deaths=read_deaths(inspector.redis, inspector.now)[:MOST_DEATHS],
        jobs=jobs_of(inspector, workers, 10),
    )


@pages.get("/worker")
def host() -> str:
    inspector, name = inspect(), links.named("host")
    workers = [worker for worker in list_workers(inspector) if worker.host == name]
    return render_template(
        "worker.html",
        now=inspector.now,
        host=name,
        workers=workers,
        deaths=[each for each in read_deaths(inspector.redis, inspector.now) if each.host == name],
        jobs=jobs_of(inspector, workers, MOST_JOBS),
        actions=list(Action),
    )
