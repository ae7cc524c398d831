"""For stock RQ and for rq-delayed. A kind may end in an option: see below."""

import os
import sys
import time
from datetime import UTC, datetime

from redis import Redis
from rq import Callback, Retry
from rq.utils import import_attribute

from speed.apps import work

OPTIONS = {"": {}, "retry": {"retry": Retry(3)}, "callback": {"on_success": Callback(work.callback)}}

kind, dues = work.order()
name, _, extra = kind.partition("+")
queue = import_attribute(os.environ["QUEUE_CLASS"])(connection=Redis.from_url(work.URL))
if kind == "batch":  # its callback's stamp has the time at which this began
    with queue.batch(on_complete=queue.prepare_data(work.noop_async, [time.time()])) as members:
        members.enqueue_many(queue.prepare_data(work.noop_async) for _ in dues)
    sys.exit()
function = getattr(work, name)
for first in range(0, len(dues), 1000):
    batch = dues[first : first + 1000]
    if extra == "child":  # half of the jobs are parents
        parents = queue.enqueue_many([queue.prepare_data(function) for _ in batch[::2]])
        queue.enqueue_many([queue.prepare_data(function, depends_on=parent) for parent in parents])
        continue
    if extra.startswith("keys:"):
        with queue.connection.pipeline() as pipeline:
            for number in range(first, first + len(batch)):
                queue.with_key(number % int(extra[5:])).enqueue(function, pipeline=pipeline)
            pipeline.execute()
        continue
    if extra.startswith("bytes:"):
        arguments = [(0.0, os.urandom(int(extra[6:]))) for _ in batch]
        queue.enqueue_many([queue.prepare_data(function, each) for each in arguments])
        continue
    if extra.startswith("queues:"):
        for number in range(count := int(extra[7:])):
            one = type(queue)(f"queue-{number}", connection=queue.connection)
            one.enqueue_many([queue.prepare_data(function) for _ in batch[number::count]])
        continue
    if not dues[0]:
        queue.enqueue_many([queue.prepare_data(function, **OPTIONS[extra]) for _ in batch])
        continue
    with queue.connection.pipeline() as pipeline:
        for due in batch:
            queue.enqueue_at(datetime.fromtimestamp(due, UTC), function, due, pipeline=pipeline)
        pipeline.execute()
