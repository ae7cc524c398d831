"""Listens for RQ's commands to a worker: shutdown, stop-job, stop-execution and kill-horse."""

import json
import logging
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

from redis import RedisError
from redis.exceptions import ConnectionError, TimeoutError

from rq_delayed.model import keys
from rq_delayed.store.errors import describe, is_permanent, refusal_in
from rq_delayed.store.session import Session
from rq_delayed.system.threads import try_vital_thread

log = logging.getLogger(__name__)

Command = dict[str, Any]

# A subscriber only reads, so it would never learn by itself that its connection is dead.
PING_SECONDS = 5
ASK_AGAIN_SECONDS = 1  # after Redis has refused the subscription


def listen_for_commands(
    session: Session,
    worker: str,
    obey: Callable[[Command], None],
    on_subscribed: Callable[[], None],
    *,
    until: threading.Event,
) -> bool:
    """Returns whether it got a thread. It calls `on_subscribed` also if that fails."""

    def keep_listening() -> None:
        said = ""
        while not until.is_set():
            try:
                for command in _commands(session, worker, on_subscribed, until):
                    obey(command)
            except RedisError as error:
                if not (refusal_in(error) or is_permanent(error)):
                    session.back_off(error)
                    continue
                # Jobs run without these commands, so this is no cause to be unready.
                if said != (said := describe(error)):
                    log.warning("Stop and shutdown commands won't arrive for now. %s", said)
                on_subscribed()
                until.wait(ASK_AGAIN_SECONDS)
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
            try:
                message = subscription.get_message(timeout=PING_SECONDS)
            except ConnectionError:
                # redis-py subscribes again before it raises, and closing that could lose a command.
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
