"""The objects that a DelayedQueue should have, as pure functions of its spec."""

from collections.abc import Sequence

from rq_delayed_operator.manifests import deployments, redis
from rq_delayed_operator.names import Object
from rq_delayed_operator.spec.resource import DelayedQueue


def children(
    resource: DelayedQueue,
    *,
    redis_image: str,
    worker_pods: Sequence[Object] = (),
    live_timer: Object | None = None,
    running_redis: Object | None = None,
) -> list[Object]:
    """In the order in which to create them: Redis's name must resolve before a pod asks for it."""
    managed = resource.spec.redis.to_manage
    return [
        *(
            redis.managed_redis(
                resource, managed, image=redis_image, worker_pods=worker_pods, running=running_redis
            )
            if managed
            else []
        ),
        *deployments.timer(resource, live_timer),
        *(child for pool in resource.spec.workers for child in deployments.workers(resource, pool)),
    ]
