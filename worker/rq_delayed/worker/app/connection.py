"""The Redis of the worker object that an app's command has built."""

import logging
import ssl
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode
from uuid import uuid4

from redis import Redis, RedisError, ResponseError
from redis.connection import SSLConnection

from rq_delayed.connection.clients import RedisSettings
from rq_delayed.errors import SetupError
from rq_delayed.logs.outages import OutageLog
from rq_delayed.model import keys
from rq_delayed.store.errors import describe
from rq_delayed.store.session import Session

log = logging.getLogger(__name__)

_TLS_OPTIONS = (
    *("ssl_keyfile", "ssl_certfile", "ssl_password", "ssl_ca_certs", "ssl_ca_path", "ssl_ca_data"),
    *("ssl_check_hostname", "ssl_ciphers", "ssl_min_version"),
)
_VERIFY_MODES = {None: "none", ssl.CERT_NONE: "none", ssl.CERT_OPTIONAL: "optional"}
PROBE_SECONDS = 60


def wait_for_redis(session: Session) -> None:
    """An app's command fails if Redis is down, as it is when both are first installed."""
    outages = OutageLog(session.trouble)

    def ping() -> None:
        outages.update()
        session.redis.ping()

    try:
        session.insist(ping)
    except RedisError as error:
        raise SetupError(f"can't use Redis: {describe(error)}") from error


def settings_of(client: Redis, ours: RedisSettings) -> RedisSettings:
    """As plain values, since the supervisor connects too, and loads none of the app's code."""
    pool = client.connection_pool
    options: dict[str, Any] = pool.connection_kwargs
    if options.get("credential_provider"):
        raise SetupError(
            "the app's Redis client has a credential provider, which only it can use: give --url"
        )
    query: dict[str, Any] = {"db": options.get("db") or 0}
    if uses_tls := issubclass(pool.connection_class, SSLConnection):
        query |= {name: options[name] for name in _TLS_OPTIONS if options.get(name) is not None}
        verify = options.get("ssl_cert_reqs", "required")
        query["ssl_cert_reqs"] = verify if isinstance(verify, str) else _VERIFY_MODES.get(verify, "required")
        if "ssl_min_version" in query:
            query["ssl_min_version"] = int(query["ssl_min_version"])
    ca_file = query.pop("ssl_ca_certs", ours.ca_file)
    user, password = (quote(options.get(name) or "", safe="") for name in ("username", "password"))
    login = f"{user}:{password}@" if user or password else ""
    if path := options.get("path"):
        url = f"unix://{login}{quote(str(Path(path).absolute()))}"
    else:
        url = f"{'rediss' if uses_tls else 'redis'}://{login}{_host_and_port(options)}"
    found = replace(ours, url=f"{url}?{urlencode(query)}", rq_config=None, ca_file=ca_file and str(ca_file))
    if managed := options.get("connection_pool"):  # only Sentinel's connections are told their pool
        sentinels = [each.connection_pool.connection_kwargs for each in managed.sentinel_manager.sentinels]
        found = replace(
            found,
            sentinels=[(each["host"], int(each["port"])) for each in sentinels],
            sentinel_master=managed.service_name,
            sentinel_password=next((each.get("password") for each in sentinels), None),
        )
    return found


def check_same_redis(theirs: Redis, session: Session) -> None:
    """One server has many names, so where the names differ, a key that we write must show in theirs."""
    their_place, our_place = _place(theirs), _place(session.redis)
    if their_place == our_place:
        return
    key = f"{keys.KEY_PREFIX}dq:v1:probe:{uuid4().hex}"
    try:
        session.redis.set(key, 1, ex=PROBE_SECONDS)
        is_same = theirs.exists(key)
        session.redis.delete(key)
    except ResponseError as error:  # a full Redis needs its workers most of all
        log.warning(
            "Can't tell whether the app's Redis, %s, is the worker's: %s", their_place, describe(error)
        )
        return
    except RedisError as error:
        raise SetupError(
            f"can't tell whether the app's Redis, {their_place}, is the one of --url (spec.redis), "
            f"{our_place}: {describe(error)}"
        ) from error
    if not is_same:
        raise SetupError(
            f"the app's worker uses Redis at {their_place}, but --url (spec.redis) gives {our_place}: "
            "make them the same"
        )


def _place(client: Redis) -> str:
    options: dict[str, Any] = client.connection_pool.connection_kwargs
    if managed := options.get("connection_pool"):
        sentinels = (each.connection_pool.connection_kwargs for each in managed.sentinel_manager.sentinels)
        server = f"the master {managed.service_name} of {', '.join(sorted(map(_host_and_port, sentinels)))}"
    else:
        server = options.get("path") or _host_and_port(options)
    return f"{server}, database {options.get('db') or 0}"


def _host_and_port(options: dict[str, Any]) -> str:
    host = options.get("host", "localhost")
    return f"{f'[{host}]' if ':' in host else host}:{options.get('port', 6379)}"
