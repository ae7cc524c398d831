"""Listens for RQ's commands to a worker: shutdown, stop-job, stop-execution and kill-horse."""

import json
import logging
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

from redis import RedisError
from redis.exceptions import NoPermissionError, TimeoutError

from rq_delayed.store import keys
from rq_delayed.store.errors import is_permanent
from rq_delayed.store.session import Session
from rq_delayed.threads import try_vital_thread

log = logging.getLogger(__name__)

Command = dict[str, Any]

# A subscriber only reads, so it would never learn by itself that its connection is dead.
PING_SECONDS = 5


def listen_for_commands(
    session: Session,
    worker: str,
    obey: Callable[[Command], None],
    on_subscribed: Callable[[], None],
    *,
    until: threading.Event,
) -> bool:
    """Returns whether it got a thread. It calls `on_subscribed` also if that fails, for now or for good."""

    def keep_listening() -> None:
        while not until.is_set():
            try:
                for command in _commands(session, worker, on_subscribed, until):
                    obey(command)
            except RedisError as error:
                if isinstance(error, NoPermissionError) or is_permanent(error):
                    log.warning("Stop and shutdown commands won't arrive: this Redis user may not subscribe")
                    return
                session.back_off(error)
            finally:
                on_subscribed()

    return try_vital_thread("commands", keep_listening)


def _commands(
    session: Session, worker: str, on_subscribed: Callable[[], None], until: threading.Event
) -> Iterator[Command]:
    with session.redis.pubsub() as subscription:
        subscription.subscribe(keys.commands(worker))
        heard = time.monotonic()
        while not until.is_set():
            message = subscription.get_message(timeout=PING_SECONDS)
            if message is None:
                if time.monotonic() - heard > 1.5 * PING_SECONDS:
                    raise TimeoutError("no answer on the connection for commands")
                subscription.ping()
                continue
            heard = time.monotonic()
            if message["type"] == "subscribe":
                on_subscribed()
            elif message["type"] == "message":
                try:
                    command = dict(json.loads(message["data"]))
                except (TypeError, ValueError):
                    log.warning("Ignored a command that is no JSON object")
                else:
                    yield command
