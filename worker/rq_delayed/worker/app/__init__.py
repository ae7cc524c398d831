"""Loads the user's app in the fork server, by flags or by its own worker command."""

from rq_delayed.worker.app.load import App, JobContext, entered, load_app

__all__ = ["App", "JobContext", "entered", "load_app"]
