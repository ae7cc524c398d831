"""A job that is held until a commit is in the trace that made it, wherever the commit comes."""

PRODUCER = """
import os, redis
from datetime import timedelta
from django.conf import settings
from django.db import transaction
from client.traced_app import span, work
from rq_delayed import DelayedQueue

settings.configure(DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}})
queue = DelayedQueue(connection=redis.Redis.from_url(os.environ["RQ_REDIS_URL"])).after_commit()
data, past = queue.prepare_data(work), -timedelta(hours=1)
with span("middleware"):
    block = transaction.atomic()
    block.__enter__()
with span("view"):
    queue.enqueue(work, depends_on=queue.enqueue_in(past, work))
    queue.enqueue_many([data])
    queue.enqueue_many_at([(past, data)])
    queue.debounce("name", 0, work)
    with queue.batch(on_complete=data) as batch:
        batch.enqueue(work)
assert not queue.connection.keys("rq:job:*")
with span("commit"):
    block.__exit__(None, None, None)
"""


def test_each_way_to_add_a_held_job_has_one_send_span_in_the_trace_of_its_call(rig, journal):
    assert rig.python("-c", PRODUCER).exit_code() == 0
    rig.burst("--with-timer", "--preload", "client.traced_app")
    [view] = journal.entries("span", "view")
    assert [span.trace for span in journal.entries("span", "send default")] == [view.trace] * 6
    assert [span.trace for span in journal.entries("span", "process default")] == [view.trace] * 7
