"""A Redis with something for every page of the console to show, and the console's routes."""

import logging
import re
from datetime import timedelta
from types import SimpleNamespace

from rq_delayed import DelayedQueue
from rq_delayed.console.app import create_app
from rq_delayed.console.settings import Settings
from rq_delayed.logs.outages import Trouble
from rq_delayed.store.session import Session
from support import jobs
from support.waiting import wait_for
from triage import app

DAY = timedelta(days=1)


BAD_WORDS = [
    r"(?<![\d,.:])\b1 (?:more |failed |pending )?[a-z]+[^aisu ]s\b(?<!matches)",  # 1 jobs
    r"\b(?:[\d,]{3,}|[6-9]\d)(?:\.\d+)? s\b",  # 86,400 s
    r"(?<![\d:T+])\d:\d\d:\d\d\b|\d days?, ",  # a timedelta as Python prints it
    r"\bgroup [0-9a-f]{10}\b",
    r":\d\d(?:\.\d+)?(?: UTC|Z)\b|\+00:00",  # these visitors are in Tokyo
    r"\bqueued\b|(?:is |\()started\b|rate_limited|ready_to_enqueue",  # RQ's statuses
]


def bad_words(text):
    return re.findall("|".join(BAD_WORDS), text)


def routes(rig):
    settings = Settings(token="x" * 16, is_read_only=False, hides_arguments=False, public_url=None)
    return create_app(Session(rig.redis, Trouble()), settings).url_map


def endpoints(url_map, method):
    return {rule.endpoint for rule in url_map.iter_rules() if method in rule.methods}


def chatty():
    logging.getLogger("shop").warning("The courier is slow")


def set_scene(rig):
    """Most things come once, which is where a plural goes wrong."""
    queue, mail = rig.queue, DelayedQueue("mail", connection=rig.redis)
    rig.worker(
        "default",
        "mail",
        "--with-timer",
        "--concurrency=2",
        "--keep-logs=all",
        env={"RQ_DELAYED_POD": "shop-worker-1"},
    )
    wait_for(lambda: rig.redis.exists("rq:dq:v1:history-read:default"))
    crashed = queue.enqueue(jobs.hard_exit, "crashes")
    rig.wait_status("failed", crashed)
    with queue.batch(description="Catalogue") as batch:
        failed, finished = batch.enqueue(app.charge, 7), batch.enqueue(chatty)
        rig.wait_status("failed", failed)
        rig.wait_status("finished", finished)
        running = batch.enqueue(jobs.gated, "running")
    rig.wait_status("started", running)
    mail.pause(DAY)
    mail.limit(rate="10/s", concurrency=2)
    mail.limit(key="tenant-1", rate="1/s", concurrency=1)
    mail.set_schedule("report", jobs.note, cron="30 2 1 1 *", time_zone="Europe/Berlin")
    scheduled = queue.enqueue_in(DAY, jobs.note, "tomorrow")
    return SimpleNamespace(
        batch=batch,
        failed=failed,
        finished=finished,
        running=running,
        scheduled=scheduled,
        deferred=queue.enqueue_in(2 * DAY, jobs.note, "afterwards", depends_on=scheduled),
        waiting=mail.enqueue(jobs.note, "held"),
        mail=mail,
    )
