"""`rq-delayed info`."""

import json
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from typing import Any

import click

from rq_delayed.admin import flows as rules
from rq_delayed.admin.inspection import STATES, Inspector
from rq_delayed.cli.jobs import job_document
from rq_delayed.cli.options import Setup, with_session
from rq_delayed.cli.tables import table
from rq_delayed.logs import printable
from rq_delayed.store.capacity import CapacityCheck
from rq_delayed.store.load import read_load
from rq_delayed.store.promotion import known_queues
from rq_delayed.store.server import check_server
from rq_delayed.store.session import Session
from rq_delayed_protocol.records import to_json

WATCH_SECONDS = 1


@click.command()
@click.argument("queues", nargs=-1)
@click.option("--watch", is_flag=True, help="Show it again every second, until Ctrl-C.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, one line each time.")
@with_session
def info(*, setup: Setup, session: Session, queues: Sequence[str], watch: bool, as_json: bool) -> None:
    """Show QUEUES (or all), the next due job, workers and timers, and what looks wrong."""
    queues = setup.queues(queues)
    with suppress(KeyboardInterrupt):
        while True:
            overview = _overview(session, queues)
            if watch and not as_json:
                click.clear()
            click.echo(json.dumps(overview) if as_json else _as_text(overview))
            if not watch:
                return
            time.sleep(WATCH_SECONDS)


def _overview(session: Session, named: Sequence[str]) -> dict[str, Any]:
    unsafe = check_server(session.redis)
    capacity = CapacityCheck(session).run()
    warnings = [capacity.refusal] if capacity.refusal else []
    warnings += [warning.message for warning in (*capacity.warnings, *unsafe)]
    inspector = Inspector(session.redis)
    workers = [worker for worker in inspector.workers() if not named or set(named) & set(worker.queues)]
    served = {queue for worker in workers for queue in worker.queues}
    queues = list(named) or sorted({*known_queues(session), *served})
    load = read_load(session, queues)
    counts, unserved = {}, []
    for queue in queues:
        counts[queue] = {state: inspector.count(state, queue) for state in STATES}
        counts[queue] |= {"waiting": load.queues[queue].waiting, "running": load.queues[queue].running}
        if (overdue := inspector.overdue(queue)) and not inspector.has_scheduler(queue):
            warnings.append(f"{overdue} jobs on {queue!r} are due, but no timer serves that queue")
        if (waiting := counts[queue]["waiting"]) and queue not in served:
            warnings.append(f"{waiting} jobs on {queue!r} wait, but no worker serves that queue")
        if (
            (waiting or counts[queue]["scheduled"])
            and queue not in served
            and not inspector.has_scheduler(queue)
        ):
            unserved.append(queue)
    flows = {queue: flow for queue in queues if (flow := load.queues[queue].flow)}
    warnings += [
        doubt for queue in flows if flows[queue].has_rules for doubt in rules.doubts(inspector, queue)
    ]
    problems = inspector.worker_problems()
    warnings += [f"worker {w.name} is held up: {problems[w.name]}" for w in workers if w.name in problems]
    if load.suspended:
        warnings.append("workers are suspended: run `rq resume`")

    firsts = [job for queue in queues for job in inspector.jobs("scheduled", queue, 0, 1) if job.time]
    next_due = min(firsts, key=lambda job: job.time or 0, default=None)
    return {
        "queues": counts,
        "flows": {
            queue: json.loads(to_json(flow)) | {"summary": rules.describe(flow)}
            for queue, flow in flows.items()
        },
        "nextDue": next_due and job_document(next_due),
        "workers": [asdict(worker) for worker in workers],
        "timers": inspector.timers(),
        "unserved": unserved,
        "memory": json.loads(to_json(capacity.memory)),
        "warnings": warnings,
    }


def _as_text(overview: dict[str, Any]) -> str:
    queues = [[name, *counts.values()] for name, counts in overview["queues"].items()]
    workers = [[w["name"], w["state"], w["running"], ",".join(w["queues"])] for w in overview["workers"]]
    job = overview["nextDue"]
    next_due = f"{job['time']}  {job['id']} on {job['queue']}: {job['description']}" if job else "nothing"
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
