"""The objects that a DelayedQueue should have, as pure functions of its spec."""

from collections.abc import Mapping

from rq_delayed_operator import names
from rq_delayed_operator.manifests import console, deployments, redis, versions
from rq_delayed_operator.manifests.platform import Platform
from rq_delayed_operator.manifests.redis_sizes import NO_REDIS, LiveRedis
from rq_delayed_operator.names import Object
from rq_delayed_operator.spec.resource import DelayedQueue


def pool_deployments(
    resource: DelayedQueue, platform: Platform, live: Mapping[str, Object] = {}
) -> dict[str, str]:
    """By pool, the name of the Deployment that the spec asks for."""
    return {
        pool.name: versions.deployment_name(
            resource, pool, versions.spec_digest(resource, pool, platform, live), live
        )
        for pool in resource.spec.workers
    }


def children(
    resource: DelayedQueue,
    platform: Platform,
    *,
    live_deployments: Mapping[str, Object] = {},
    timer_image: str | None = None,
    live_redis: LiveRedis = NO_REDIS,
) -> list[Object]:
    managed = resource.spec.redis.to_manage
    live_timer = live_deployments.get(names.timer_name(resource.metadata.name))
    return [
        *(redis.managed_redis(resource, managed, platform, live_redis) if managed else []),
        *deployments.timer(resource, platform, live_timer, timer_image or resource.spec.image),
        *(
            child
            for pool in resource.spec.workers
            for child in deployments.workers(resource, pool, platform, live_deployments)
        ),
        *console.console(resource, platform),
    ]
