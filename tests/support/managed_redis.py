"""The managed Redis's StatefulSet, as the operator makes it."""

from rq_delayed_operator import manifests
from rq_delayed_operator.manifests.platform import Platform
from rq_delayed_operator.manifests.redis_sizes import LiveRedis
from support.controller import resource

PLATFORM = Platform("redis:8")


def stateful_set(running=None, platform=PLATFORM, live=None, **spec):
    live = live or LiveRedis(running, is_running=bool(running))
    made = manifests.children(resource(**spec), platform, live_redis=live)
    [found] = (each for each in made if each["kind"] == "StatefulSet")
    return found


def template(stateful_set):
    return stateful_set["spec"]["template"]


def container(stateful_set):
    return template(stateful_set)["spec"]["containers"][0]
