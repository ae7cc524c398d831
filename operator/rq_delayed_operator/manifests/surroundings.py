"""Completes the chart's settings with what the cluster has shown of itself."""

from dataclasses import replace

from rq_delayed_operator import names
from rq_delayed_operator.manifests.platform import Platform
from rq_delayed_operator.snapshot.objects import Observed, container, container_status


def platform_of(chart: Platform, observed: Observed) -> Platform:
    limits = (limit for each in observed.limit_ranges for limit in each["spec"].get("limits") or [])
    return replace(
        chart,
        # The API server fills this in from `default`, `max` and `min`.
        default_requests=frozenset(name for limit in limits for name in limit.get("defaultRequest", {})),
        redis_has_shell=not _lacks_shell(chart.redis_image, observed),
    )


def _lacks_shell(image: str, observed: Observed) -> bool:
    """Once a pod has failed for that, the StatefulSet remembers it for as long as the image stays."""
    redis = observed.redis()
    if redis is None or container(redis, "redis").get("image") != image:
        return False
    states = (container_status(pod, "redis") for pod in observed.pods("redis"))
    ends = (each.get(when, {}).get("terminated", {}) for each in states for when in ("state", "lastState"))
    return names.NO_SHELL_ANNOTATION in redis["spec"]["template"]["metadata"].get("annotations", {}) or any(
        end.get("reason") == "StartError" and any(word in end.get("message", "") for word in ('"sh"', "`sh`"))
        for end in ends
    )
