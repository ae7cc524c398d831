"""`rq-delayed info`."""

import json
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import click

from rq_delayed.admin import flows as rules
from rq_delayed.admin.inspection import Inspector
from rq_delayed.admin.listings import STATES
from rq_delayed.admin.overview import Overview, read_overview
from rq_delayed.cli.documents import local_time, print_json
from rq_delayed.cli.options import Setup, with_session
from rq_delayed.cli.tables import table
from rq_delayed.cli.triage_options import hide_option
from rq_delayed.logs.setup import printable
from rq_delayed.store.session import Session
from rq_delayed_protocol.records import to_json

WATCH_SECONDS = 1


@click.command()
@click.argument("queues", nargs=-1)
@click.option("--watch", is_flag=True, help="Show it again every second, until Ctrl-C.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, one line each time.")
@hide_option
@with_session
def info(
    *, setup: Setup, session: Session, queues: Sequence[str], watch: bool, as_json: bool, hide_arguments: bool
) -> None:
    """Show QUEUES (or all), the next due job, workers and timers, and what looks wrong."""
    queues = setup.queues(queues)
    with suppress(KeyboardInterrupt):
        while True:
            overview = _as_document(read_overview(Inspector(session, hides_arguments=hide_arguments), queues))
            if watch and not as_json:
                click.clear()
            if as_json:
                print_json(overview)
            else:
                click.echo(_as_text(overview))
            if not watch:
                return
            time.sleep(WATCH_SECONDS)


def _as_document(overview: Overview) -> dict[str, Any]:
    return {
        "queues": {queue.name: queue.counts for queue in overview.queues},
        "flows": {
            queue.name: json.loads(to_json(flow)) | {"summary": rules.describe(flow)}
            for queue in overview.queues
            if (flow := queue.load.flow)
        },
        "nextDue": overview.next_due,
        "workers": [
            {name: getattr(worker, name) for name in ("name", "state", "queues", "running")}
            for worker in overview.workers
        ],
        "timers": overview.timers,
        "unserved": [queue.name for queue in overview.queues if queue.is_unserved],
        "memory": json.loads(to_json(overview.memory)),
        "warnings": overview.warnings,
    }


def _as_text(overview: dict[str, Any]) -> str:
    queues = [[name, *counts.values()] for name, counts in overview["queues"].items()]
    workers = [[w["name"], w["state"], w["running"], ",".join(w["queues"])] for w in overview["workers"]]
    job = overview["nextDue"]
    next_due = (
        f"{local_time(job.time)}  {job.id} on {job.queue}: {job.description}"
        if job and job.time
        else "no delayed job"
    )
    facts = [
        f"Timers: {printable(', '.join(overview['timers'])) or 'none'}",
        f"Next due: {printable(next_due)}",
    ]
    if used := overview["memory"]["used"]:
        limit = overview["memory"]["limit"]
        facts.append(
            f"Memory: {used / 2**20:,.0f} MiB" + (f" of {limit / 2**20:,.0f}" if limit else ", no limit")
        )
    facts += [f"Queue {printable(queue)}: {flow['summary']}" for queue, flow in overview["flows"].items()]
    if overview["unserved"]:
        facts.append(f"Unserved, with no timer or worker: {printable(', '.join(overview['unserved']))}")
    parts = [
        table(["queue", *STATES], queues) if queues else "No queues.",
        table(["worker", "state", "running", "queues"], workers) if workers else "No workers.",
        "\n".join(facts),
        "\n".join(f"Warning: {warning}" for warning in overview["warnings"]),
    ]
    return "\n\n".join(filter(None, parts))
