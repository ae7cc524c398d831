import time

import sentry_sdk
from sentry_sdk.transport import Transport
from sentry_sdk.worker import BackgroundWorker

from support import jobs
from support.journal import Journal


class SlowTransport(Transport):
    """Delivers from Sentry's background thread, so late that only a flush gets an event out."""

    def __init__(self, options=None):
        super().__init__(options)
        self._worker = BackgroundWorker()

    def capture_envelope(self, envelope):
        if event := envelope.get_event():
            self._worker.submit(lambda: self._deliver(event))

    def flush(self, timeout, callback=None):
        self._worker.flush(timeout, callback)

    def _deliver(self, event):
        time.sleep(0.2)
        error = event["exception"]["values"][-1]
        job_id = event.get("extra", {}).get("rq-job", {}).get("job_id")
        Journal().write("sentry", job_id, kind=error["type"], tags=event.get("tags", {}))


sentry_sdk.init(dsn="http://key@127.0.0.1/1", transport=SlowTransport, shutdown_timeout=30)
sentry_sdk.set_tag("app", "shop")


def tag_and_fail(name):
    sentry_sdk.set_tag(name, "set")
    jobs.fail(name)


async def tag_and_fail_async(name):
    tag_and_fail(name)
