"""Tells of what happened to a resource, in the operator's log and in an Event."""

import logging
import time
from datetime import UTC, datetime

from rq_delayed_operator import names
from rq_delayed_operator.control.api import Api, ApiError
from rq_delayed_operator.manifests.common import reference
from rq_delayed_operator.spec.resource import DelayedQueue
from rq_delayed_operator.status import fit_to_show

log = logging.getLogger(__name__)


async def announce(
    api: Api, resource: DelayedQueue, reason: str, message: str, *, is_warning: bool = False
) -> None:
    namespace, name = resource.metadata.namespace, resource.metadata.name
    message = fit_to_show(message)
    log.log(logging.WARNING if is_warning else logging.INFO, "%s/%s: %s", namespace, name, message)
    now = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
    event = {
        **names.EVENT.header,
        "metadata": {"name": f"{name}.{time.time_ns():x}"},
        "involvedObject": reference(resource) | {"namespace": namespace},
        "type": "Warning" if is_warning else "Normal",
        "reason": reason,
        "message": message,
        "source": {"component": names.MANAGER},
        "firstTimestamp": now,
        "lastTimestamp": now,
        "count": 1,
    }
    try:
        await api.create(names.EVENT, event)
    except ApiError as error:
        log.warning("%s/%s: the Event was not recorded: %s", namespace, name, error)
