"""The objects that a DelayedQueue should have, as pure functions of its spec."""

from collections.abc import Mapping, Sequence

from rq_delayed_operator import names
from rq_delayed_operator.manifests import console, deployments, redis
from rq_delayed_operator.manifests.platform import Platform
from rq_delayed_operator.names import Object
from rq_delayed_operator.spec.resource import DelayedQueue


def pool_deployments(resource: DelayedQueue, platform: Platform) -> dict[str, str]:
    """By pool, the name of the Deployment that the spec asks for."""
    pools = resource.spec.workers
    return {
        pool.name: deployments.workers(resource, pool, platform, {})[0]["metadata"]["name"] for pool in pools
    }


def children(
    resource: DelayedQueue,
    platform: Platform,
    *,
    worker_pods: Sequence[Object] = (),
    live_deployments: Mapping[str, Object] = {},
    timer_image: str | None = None,
    running_redis: Object | None = None,
) -> list[Object]:
    """In the order in which to create them: Redis's name must resolve before a pod asks for it."""
    managed = resource.spec.redis.to_manage
    live_timer = live_deployments.get(names.timer_name(resource.metadata.name))
    return [
        *(
            redis.managed_redis(resource, managed, platform, worker_pods=worker_pods, running=running_redis)
            if managed
            else []
        ),
        *deployments.timer(resource, platform, live_timer, timer_image or resource.spec.image),
        *(
            child
            for pool in resource.spec.workers
            for child in deployments.workers(resource, pool, platform, live_deployments)
        ),
        *console.console(resource, platform),
    ]
