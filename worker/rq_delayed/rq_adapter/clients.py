"""What a producer may give as its connection and its pipeline.

Wrappers and proxies of a real client must pass, so a client is judged by its methods, not its class.
"""

from inspect import iscoroutinefunction
from typing import Any

from redis.cluster import ClusterPipeline

_PLAIN = "a plain redis.Redis, such as Redis.from_url(url) or Redis(connection_pool=pool)"


def check_connection(connection: Any) -> None:
    if _is_asyncio(connection):
        raise TypeError(
            f"DelayedQueue takes {_PLAIN}, and not a {_kind(connection)}. On an event loop use "
            "AsyncDelayedQueue, which takes a redis.asyncio.Redis itself, but no cluster or wrapper"
        )
    if not hasattr(connection, "pipeline") or _is_pipeline(connection):
        raise TypeError(f"a queue's connection is {_PLAIN}, and not a {_kind(connection)}")


def check_reads_bytes(connection: Any, what: str = "a job's result") -> None:
    if connection.get_encoder().decode_responses is True:
        raise ValueError(f"{what} is stored as bytes: read it with a client without decode_responses")


def check_pipeline(pipeline: Any) -> None:
    if pipeline is not None and (_is_asyncio(pipeline) or not hasattr(pipeline, "execute_command")):
        raise TypeError(f"a pipeline comes from a plain redis.Redis, and is not a {_kind(pipeline)}")


def runs_scripts(connection: Any, pipeline: Any) -> bool:
    """A cluster's pipeline loads no script, and fakeredis, which apps use in their tests, can't run ours."""
    made_by = getattr(getattr(connection, "connection_pool", None), "connection_class", None)
    is_fake = getattr(made_by, "__module__", "").startswith("fakeredis")
    return not (is_fake or (pipeline is not None and isinstance(pipeline, ClusterPipeline)))


def _is_asyncio(client: Any) -> bool:
    return iscoroutinefunction(
        getattr(client, "execute" if _is_pipeline(client) else "execute_command", None)
    )


def _is_pipeline(client: Any) -> bool:
    return hasattr(client.__class__, "execute") and hasattr(client.__class__, "execute_command")


def _kind(value: object) -> str:
    """Never the value: a URL may hold a password."""
    return f"{value.__class__.__module__}.{value.__class__.__name__}".removeprefix("builtins.")
