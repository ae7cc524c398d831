"""Jobs for the Flask app that show its context, for a worker that runs without Flask-RQ's command."""

from flask import current_app, g

from cluster.app.storefront import app
from support import jobs
from support.journal import Journal


@app.teardown_appcontext
def tear_down(error):
    Journal().write("teardown", g.get("name"), error=error and type(error).__name__)


def greet(name):
    g.setdefault("name", name)
    jobs.gated(name)
    return f"{g.name} in {current_app.name}"


async def greet_async(name):
    g.setdefault("name", name)
    await jobs.gated_async(name)
    return f"{g.name} in {current_app.name}"


def fail(name):
    g.name = name
    jobs.fail(name)


def on_failure(job, *details):
    Journal().write("failure callback", current_app.name)
