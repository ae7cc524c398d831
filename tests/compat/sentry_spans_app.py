"""Sentry with its tracing on. Each span and each event goes to the journal."""

import time

import sentry_sdk
from sentry_sdk.transport import Transport

from rq_delayed import Snooze, checkpoint, draining
from support.journal import Journal


class ToJournal(Transport):
    def capture_envelope(self, envelope):
        for item in envelope.items:
            if item.type == "event":
                Journal().write("sentry", item.payload.json["exception"]["values"][-1]["type"])


def note_span(span, hint):
    """Not in the transport: Sentry's flush doesn't wait for spans that its own thread has just taken."""
    Journal().write("span", span["name"].rpartition(".")[2], status=span["status"])
    return span


sentry_sdk.init(
    dsn="http://key@127.0.0.1/1", transport=ToJournal, traces_sample_rate=1, before_send_span=note_span
)


def snooze():
    with sentry_sdk.start_span(name="in snooze"):
        raise Snooze(3600)


def fail():
    with sentry_sdk.start_span(name="in fail"):
        raise KeyError("no")


def export():
    with sentry_sdk.start_span(name="in export"):
        Journal().write("exporting", "")
        while not draining():
            time.sleep(0.01)
        checkpoint(1)
