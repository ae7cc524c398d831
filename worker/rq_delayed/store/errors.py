"""Tells the errors that waiting can mend from those that it can't."""

from redis import DataError, RedisError, ResponseError
from redis.exceptions import AuthenticationError, OutOfMemoryError

# Anything else is taken for transient: proxies and hosted services word an outage as they like.
_BAD_REQUEST = (
    *("WRONGTYPE", "user_script:", "Error compiling script", "unknown command", "syntax error"),
    *("wrong number of arguments", "value is not", "out of range", "invalid expire time"),
)
# A script passes these on from a command inside it.
_SERVER_STATE = (
    "ACL failure",
    "NOPERM",
    "OOM ",
    "READONLY",
    "MISCONF",
    "NOREPLICAS",
    "CLUSTERDOWN",
    "non local key",
)


def is_permanent(error: RedisError) -> bool:
    """Whether Redis would answer the same request in the same way for ever."""
    if isinstance(error, DataError):
        return True
    message = str(error)
    return (
        type(error) is ResponseError
        and any(mark in message for mark in _BAD_REQUEST)
        and not any(mark in message for mark in _SERVER_STATE)
    )


def describe(error: RedisError) -> str:
    if isinstance(error, AuthenticationError):
        return f"Redis refused the user or password: {error}"
    if isinstance(error, OutOfMemoryError):
        return "Redis has reached its maxmemory and refuses writes"
    return f"{type(error).__name__}: {error}"
