"""What the installed RQ has."""

from typing import TYPE_CHECKING, Any

import rq.exceptions
import rq.serializers
from rq.version import VERSION
from rq.worker import BaseWorker, Worker

RQ_VERSION = tuple(int(part) for part in VERSION.split(".")[:2])
IS_RQ_3 = RQ_VERSION >= (3, 0)
HAS_UNIQUE = HAS_RETRIES_AT_FRONT = RQ_VERSION >= (2, 8)
HAS_WEBHOOKS = RQ_VERSION >= (2, 10)
# Before this, a job that returns a `Retry` once too often fails as if it had raised. Retries with an interval
# are not counted, and none stores the `Retry`.
RECORDS_RETURNED_RETRIES = RQ_VERSION >= (2, 8)
# Before this, a success callback is given a job whose status is still `started`.
FINISHES_BEFORE_CALLBACK = RQ_VERSION >= (2, 7)
# The deferred registry's scores were once expiries, after which RQ's cleaning failed the job.
EXPIRES_DEFERRED_JOBS = RQ_VERSION < (2, 8)
# RQ's `queue.scheduler_pid` once read the scheduler lock's value as a number.
LOCK_HOLDS_A_PID = RQ_VERSION < (2, 10)
# Before this, the results of a job that sets no `failure_ttl` outlive it for ever.
EXPIRES_FAILURE_RESULTS = RQ_VERSION >= (3, 1)

# The options of `enqueue` that this RQ would pass on to the function, and the RQ that each needs.
LACKING_OPTIONS = {
    option: ".".join(map(str, since))
    for option, since in {"webhooks": (2, 10), "rate_limit": (3, 0)}.items()
    if since > RQ_VERSION
}
SERIALIZER_ALIASES: dict[str, Any] = getattr(  # from rq 2.9
    rq.serializers,
    "SERIALIZER_ALIASES",
    {"json": rq.serializers.JSONSerializer, "pickle": rq.serializers.DefaultSerializer},
)

# The class that defines `perform_job` and the methods that store its outcome. In rq 2.6.0 that is `Worker`.
if TYPE_CHECKING or hasattr(BaseWorker, "perform_job"):  # noqa: SIM108, as mypy needs a plain alias
    PerformingWorker = BaseWorker
else:
    PerformingWorker = Worker

if TYPE_CHECKING or HAS_UNIQUE:
    DuplicateJobError = rq.exceptions.DuplicateJobError
else:

    class DuplicateJobError(Exception):
        """Raised for a job with `unique=True` whose id is in use. It is RQ's own class, if RQ has one."""
