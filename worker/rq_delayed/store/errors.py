"""Tells the errors that waiting can mend from those that it can't, and words them."""

import re
from typing import Any

from redis import ConnectionError, ConnectionPool, DataError, RedisError, ResponseError
from redis.client import Pipeline
from redis.connection import Connection, SSLConnection
from redis.exceptions import AuthenticationError, NoPermissionError, OutOfMemoryError, ReadOnlyError

from rq_delayed.model.keys import KEY_PREFIX

# Anything else is taken for transient: proxies and hosted services word an outage as they like.
_BAD_REQUEST = (
    *("WRONGTYPE", "user_script:", ".lua:", "Error compiling script", "syntax error"),
    *("wrong number of arguments", "value is not", "out of range", "invalid expire time"),
)
# A script passes these on from a command inside it.
_SERVER_STATE = (
    "OOM ",
    "READONLY",
    "MISCONF",
    "NOREPLICAS",
    "CLUSTERDOWN",
    "non local key",
    "same slot",
)

# redis-py quotes the command of a pipeline, with a job's data.
_IN_PIPELINE = re.compile(r"Command # \d+ \((?P<command>\w+).*\) of pipeline caused error: ", re.DOTALL)
_OTHER_SLOT = re.compile(r"CROSSSLOT|CrossSlot|same slot|non local key|MovedError|MOVED \d")
_MOVING_SLOT = re.compile(r"AskError|ASK \d|TryAgain|TRYAGAIN|non local key")
_FROM_A_SCRIPT = re.compile(r"this user may not run (.*?)(?: script: .*)?$")
_FORBIDDEN = re.compile(r"no permissions to run the '([^']+)' command")
_UNKNOWN = re.compile(r"unknown (?:sub)?command ['`]([^'`]+)")


def refusal_in(error: RedisError) -> str | None:
    """Says what Redis refuses, if the cause is its ACL or a renamed command. A person can mend either."""
    if not isinstance(error, ResponseError):
        return None
    message, command = str(error), "a command"
    if quoted := _IN_PIPELINE.match(message):
        message, command = message[quoted.end() :], quoted["command"]
    if found := _FROM_A_SCRIPT.search(message):
        return f"Redis does not let this user run {found[1]}"
    if found := _FORBIDDEN.search(message):
        return f"Redis does not let this user run {found[1].upper().replace('|', ' ')}"
    if "EXEC without MULTI" in message:  # redis-py reports only the last error of a transaction
        return "Redis does not let this user run MULTI"
    if found := _UNKNOWN.search(message):
        return f"Redis does not let this user run {found[1].upper()} (renamed or disabled)"
    if isinstance(error, NoPermissionError) or "NOPERM" in message or "ACL failure" in message:
        needs = f"rq-delayed needs ~{KEY_PREFIX}* and &{KEY_PREFIX}* in its ACL"
        return f"Redis does not let this user run {command}: {message.rstrip('.')} ({needs})"
    return None


def is_permanent(error: RedisError) -> bool:
    """Whether Redis would answer the same request in the same way for ever."""
    if isinstance(error, DataError):
        return True
    message = str(error)
    return (
        type(error) is ResponseError
        and any(mark in message for mark in _BAD_REQUEST)
        and not any(mark in message for mark in _SERVER_STATE)
        and not refusal_in(error)
    )


def replies_of(reads: Pipeline) -> list[Any]:
    """A key of the wrong type gives its error as the reply. Any other error is raised."""
    replies: list[Any] = reads.execute(raise_on_error=False)
    for reply in replies:
        if isinstance(reply, Exception) and "WRONGTYPE" not in str(reply):
            raise reply
    return replies


def refuses_writes(error: RedisError) -> bool:
    """Whether Redis is in a state in which it answers reads alone. Being full is told apart by its type."""
    return isinstance(error, ReadOnlyError | NoPermissionError) or str(error).startswith(
        ("MISCONF", "NOREPLICAS")
    )


def describe(error: RedisError) -> str:
    if isinstance(error, AuthenticationError):
        return f"Redis refused the user or password: {error}"
    if isinstance(error, OutOfMemoryError):
        return "Redis has reached its maxmemory and refuses writes"
    return refusal_in(error) or _of_slots(error) or f"{type(error).__name__}: {error}"


def _of_slots(error: RedisError) -> str | None:
    """Behind a proxy, only such an error shows that Redis is sharded."""
    said = f"{type(error).__name__} {error}"
    if "{" not in KEY_PREFIX and _OTHER_SLOT.search(said):
        return (
            "Redis is sharded, which needs a hash tag in the key prefix: set RQ_KEY_PREFIX "
            "(spec.redis.keyPrefix) to something like {rq}, for producers too"
        )
    if _MOVING_SLOT.search(said):
        return "the slot that holds the jobs is being moved to another node, and jobs go on once it has been"
    return None


def explain_refusals(pool: ConnectionPool) -> None:
    """Adds the likely cause to an error in a connection's first exchange, where Redis's words don't tell."""
    options = pool.connection_kwargs
    own_greeting = options.get("redis_connect_func")

    def greet(connection: Any) -> None:
        try:
            own_greeting(connection) if own_greeting else connection.on_connect()
        except AuthenticationError as error:
            # As a Secret made with `echo` has. It can't just be cut off: Redis may have the same Secret.
            if (password := connection.password) and password != password.strip():
                raise AuthenticationError(
                    f"{error} (the password has a newline or space around it)"
                ) from error
            raise
        except ConnectionError as error:
            is_plain = isinstance(connection, Connection) and not isinstance(connection, SSLConnection)
            if is_plain and any(mark in str(error) for mark in ("closed by server", "reset by peer")):
                raise ConnectionError(f"{error} (if it needs TLS, start the URL with rediss://)") from error
            raise

    options["redis_connect_func"] = greet
