"""`python -m speed.apps.with_rq_scheduler worker`, or `... schedules COUNT START` to store hourly jobs."""

import os
import sys
from datetime import UTC, datetime

from redis import Redis
from rq_scheduler import Scheduler

scheduler = Scheduler(connection=Redis.from_url(os.environ["RQ_REDIS_URL"]), interval=0.1)
if sys.argv[1] == "worker":
    scheduler.run()
else:
    start = datetime.fromtimestamp(float(sys.argv[3]), UTC)
    for number in range(int(sys.argv[2])):
        scheduler.schedule(start, "speed.apps.work.noop", [0], interval=3600, id=f"report-{number}")
