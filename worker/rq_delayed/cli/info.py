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
from rq_delayed.admin.overview import read_overview
from rq_delayed.cli.documents import local_time, print_json
from rq_delayed.cli.options import Setup, with_session
from rq_delayed.cli.tables import table
from rq_delayed.cli.triage_options import hide_option
from rq_delayed.health.wording import quoted
from rq_delayed.logs.setup import printable
from rq_delayed.model.words import sentence
from rq_delayed.store.health.deaths import read_deaths
from rq_delayed.store.session import Session
from rq_delayed_protocol.records import to_json

WATCH_SECONDS = 1
EXIT_STATUSES = {"healthy": 0, "unhealthy": 3, "unknown": 4}  # 1 is any error's, and 2 a mistyped flag's
MOST_CONCERNS, MOST_DEATHS, DEATHS_SECONDS = 100, 10, 3600


@click.command()
@click.argument("queues", nargs=-1)
@click.option("--watch", is_flag=True, help="Refresh the output every second, until you press Ctrl-C.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with one line for each refresh.")
@click.option(
    "--check",
    is_flag=True,
    help="Set the exit status: 0 if all is well, 3 if there is a problem, and 4 if no worker or timer runs.",
)
@hide_option
@with_session
def info(
    *,
    setup: Setup,
    session: Session,
    queues: Sequence[str],
    watch: bool,
    as_json: bool,
    check: bool,
    hide_arguments: bool,
) -> None:
    """Show the queues, the workers and any problems.

    It covers QUEUES, or all queues if you name none. It shows their counts and limits, the workers and
    timers, and what is due next, and changes nothing in Redis.
    """
    if watch and check:
        raise click.UsageError("--check looks once, so it can't be given with --watch")
    queues = setup.queues(queues)
    with suppress(KeyboardInterrupt):
        while True:
            overview = _read(Inspector(session, hides_arguments=hide_arguments), queues)
            if watch and not as_json:
                click.clear()
            if as_json:
                print_json(overview)
            else:
                click.echo(_as_text(overview))
            if not watch:
                raise click.exceptions.Exit(EXIT_STATUSES[overview["health"]] if check else 0)
            time.sleep(WATCH_SECONDS)


def _read(inspector: Inspector, named: Sequence[str]) -> dict[str, Any]:
    overview = read_overview(inspector, named)
    verdict, deaths = overview.verdict, read_deaths(inspector.redis, inspector.now, DEATHS_SECONDS)
    return {
        "health": verdict.state,
        "unjudged": verdict.unserved,
        "concerns": [vars(each) | {"message": each.in_full} for each in verdict.concerns],
        "queues": {queue.name: queue.counts for queue in overview.queues},
        "flows": {
            queue.name: json.loads(to_json(flow)) | {"summary": rules.describe(flow)}
            for queue in overview.queues
            if (flow := queue.load.flow)
        },
        "nextDue": overview.next_due,
        "nextRun": overview.next_run,
        "workers": [
            {name: getattr(worker, name) for name in ("name", "state", "queues", "running")}
            for worker in verdict.workers
        ],
        "timers": verdict.timers,
        "unserved": [each.subject for each in verdict.concerns if each.code == "UnservedQueue"],
        "deaths": [
            {name: getattr(death, name) for name in ("name", "host", "cause", "detail")}
            | {"time": death.when, "jobs": [job.id for job in death.jobs]}
            for death in deaths
            if not named or set(named) & set(death.queues)
        ],
        "memory": json.loads(to_json(overview.memory)),
        "notes": overview.notes,
        "warnings": [*(each.in_full for each in verdict.concerns), *overview.notes],
    }


def _as_text(overview: dict[str, Any]) -> str:
    queues = [[name, *counts.values()] for name, counts in overview["queues"].items()]
    workers = [[w["name"], w["state"], w["running"], ",".join(w["queues"])] for w in overview["workers"]]
    job = overview["nextDue"]
    next_due = (
        f"{local_time(job.time)}  {job.id} on {job.queue}: {job.description}"
        if job and job.time
        else "no delayed job or schedule"
    )
    if run := overview["nextRun"]:
        next_due = f"{local_time(run.time)}  the schedule {run.schedule} on {run.queue}"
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
    deaths = [
        [local_time(each["time"]), each["host"], each["detail"], ",".join(each["jobs"][:3])]
        for each in overview["deaths"][:MOST_DEATHS]
    ]
    parts = [
        table(["queue", *STATES], queues) if queues else "No queues.",
        table(["worker", "state", "running", "queues"], workers) if workers else "No workers.",
        table(["died", "on", "how", "jobs"], deaths) if deaths else "",
        "\n".join([*facts, *(f"Note: {sentence(note)}" for note in overview["notes"])]),
        _verdict_text(overview),
    ]
    return "\n\n".join(filter(None, parts))


def _verdict_text(overview: dict[str, Any]) -> str:
    """It comes last, where a terminal leaves it in view."""
    if not (concerns := overview["concerns"]):
        if overview["health"] == "healthy":
            return "Healthy."
        named = ", ".join(map(quoted, overview["unjudged"]))
        return f"Health is unknown: no worker or timer {f'serves {named}' if named else 'runs here'}."
    lines = [f"  {each['code']}: {each['message']}" for each in concerns[:MOST_CONCERNS]]
    more = [f"  And at least {len(concerns) - MOST_CONCERNS:,} more."] if concerns[MOST_CONCERNS:] else []
    return "\n".join(["Needs attention:", *lines, *more])
