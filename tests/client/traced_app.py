"""An app that has set up OpenTelemetry's SDK and nothing else. Only a flush gets its spans out."""

import asyncio
import os
import time
from pathlib import Path

from opentelemetry import baggage, context, trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter
from rq import get_current_job

from rq_delayed import Snooze, checkpoint, current_batch, draining, last_checkpoint
from support.journal import Journal


class ToJournal(SpanExporter):
    def export(self, spans):
        for each in spans:
            Journal().write(
                "span",
                each.name,
                id=each.context.span_id,
                trace=each.context.trace_id,
                parent=each.parent and each.parent.span_id,
                kind=each.kind.name,
                status=each.status.status_code.name,
                description=each.status.description,
                attributes=dict(each.attributes),
                links=[link.context.span_id for link in each.links],
                events=[dict(event.attributes) for event in each.events],
            )


provider = TracerProvider()
provider.add_span_processor(BatchSpanProcessor(ToJournal(), schedule_delay_millis=3_600_000))
trace.set_tracer_provider(provider)
span = trace.get_tracer("shop").start_as_current_span


def is_first_run():
    mark = Path(f"ran-{get_current_job().id}")
    return not mark.exists() and not mark.touch()


def work(*_):
    with span("work", attributes={"tenant": baggage.get_baggage("tenant") or ""}):
        pass


async def work_async():
    await asyncio.sleep(0.01)
    work()


async def fail_async():
    await asyncio.sleep(0.01)
    raise KeyError("no")


def fail_once(card):
    if is_first_run():
        raise ValueError(f"declined: {card}")


def snooze_once():
    if is_first_run():
        with span("work"):
            raise Snooze(0)


def add_member():
    current_batch().enqueue(work)


def leave_a_context():
    context.attach(baggage.set_baggage("tenant", "left behind"))


def export():
    if not last_checkpoint():
        Journal().write("exporting", "")
        while not draining():
            time.sleep(0.01)
        checkpoint(1)


def refuse_to_stop():
    while True:
        try:
            time.sleep(60)
        except BaseException:
            Journal().write("refused", os.getpid())


class Report:
    def handle(self):
        pass
