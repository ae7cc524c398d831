"""Turns settings into a Redis client: direct, through Sentinel, or to one slot of a cluster."""

import os
import socket
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from redis import Redis, RedisError, ResponseError, Sentinel
from redis.backoff import NoBackoff
from redis.connection import ConnectionPool, parse_url
from redis.crc import key_slot
from redis.retry import Retry
from rq.cli.helpers import get_redis_from_config

from rq_delayed.errors import SetupError
from rq_delayed.store.keys import KEY_PREFIX

# A dropped connection must be noticed, and a new one made, well within a lease.
TIMEOUT_SECONDS = 3
HAS_HASH_TAG = key_slot(f"{KEY_PREFIX}a".encode()) == key_slot(f"{KEY_PREFIX}b".encode())

Address = tuple[str, int]


@dataclass(frozen=True, kw_only=True)
class RedisSettings:
    url: str | None = field(default=None, repr=False)
    rq_config: Mapping[str, Any] | None = field(default=None, repr=False)
    password: str | None = field(default=None, repr=False)
    ca_file: str | None = None
    sentinels: Sequence[Address] = ()
    sentinel_master: str = "mymaster"
    sentinel_password: str | None = field(default=None, repr=False)
    client_class: type[Redis] = Redis

    def connect(self, *, timeout: float = TIMEOUT_SECONDS) -> Redis:
        """Makes a client that never repeats a command by itself. No connection is opened yet."""
        prompt = {
            "socket_timeout": timeout,
            "socket_connect_timeout": TIMEOUT_SECONDS,
            "retry": Retry(NoBackoff(), 0),
        }
        client = self._through_sentinel(prompt) if self.sentinels else self._direct(prompt)
        pool = client.connection_pool
        options = pool.connection_kwargs
        pool.max_connections = 2**31  # each job thread may need one
        options["decode_responses"] = False
        options["password"] = options.get("password") or self.password
        if HAS_HASH_TAG and "host" in options:
            _follow_slot_owner(pool)
        return client

    def _url_options(self) -> dict[str, Any]:
        if not self.url:
            return {}
        # The cause is not quoted: it could be a piece of the password.
        advice = (
            "write it as redis://[user:password@]host:port/db, with / ? # in the password percent-encoded"
        )
        try:
            parts = urlsplit(self.url.strip())
            options: dict[str, Any] = parse_url(self.url.strip())
        except ValueError:
            raise SetupError(f"the Redis URL can't be read: {advice}") from None
        if parts.scheme != "unix" and "@" in parts.path + parts.fragment + parts.query.partition("=")[0]:
            raise SetupError(f"the Redis URL can't be read: {advice}")
        return options

    def _direct(self, prompt: dict[str, Any]) -> Redis:
        if self.url:
            self._url_options()
            client = self.client_class.from_url(self.url.strip(), **prompt)
        else:
            try:
                client = get_redis_from_config(self.rq_config or os.environ, self.client_class)
            except ValueError as error:
                raise SetupError("the Redis settings can't be read: check REDIS_URL and REDIS_SSL") from error
            client.connection_pool.connection_kwargs.update(prompt)
        if self.ca_file:
            if "SSL" not in client.connection_pool.connection_class.__name__:
                raise SetupError(
                    "a CA is given, but the Redis URL doesn't ask for TLS: start it with rediss://"
                )
            client.connection_pool.connection_kwargs["ssl_ca_certs"] = self.ca_file
        return client

    def _through_sentinel(self, prompt: dict[str, Any]) -> Redis:
        options = {**prompt, **self._url_options()}
        options.pop("host", None)
        options.pop("port", None)
        wants_tls = options.pop("connection_class", None) or self.ca_file
        tls: dict[str, Any] = {"ssl": True, "ssl_ca_certs": self.ca_file} if wants_tls else {}
        # A sentinel that is down must not use up the lease before the next is asked.
        asking = {
            **prompt,
            "socket_timeout": 1,
            "socket_connect_timeout": 1,
            "password": self.sentinel_password,
        }
        sentinel = Sentinel(self.sentinels, sentinel_kwargs=asking | tls, **options, **tls)
        client: Redis = sentinel.master_for(self.sentinel_master, redis_class=self.client_class)
        return client


def _follow_slot_owner(pool: ConnectionPool) -> None:
    """Has each new connection go to the cluster node that holds our slot, if the server is a cluster.

    All keys share that slot, so a plain client serves, and RQ's transactions work as they are.
    """
    plain_class, options = pool.connection_class, dict(pool.connection_kwargs)
    seed: Address = (options["host"], int(options.get("port", 6379)))
    nodes = [seed]
    slot = key_slot(KEY_PREFIX.encode())

    def ask(node: Address) -> Address:
        connection = plain_class(**options | {"host": node[0], "port": node[1]})
        try:
            connection.send_command("CLUSTER", "SLOTS")
            ranges: Any = connection.read_response()
        except ResponseError:  # not a cluster
            return node
        finally:
            connection.disconnect()
        for first, last, *holders in ranges:
            if first <= slot <= last:
                addresses = [(host.decode() if host else node[0], port) for host, port, *_ in holders]
                nodes[:] = dict.fromkeys([*addresses, seed])
                return addresses[0]
        return node

    def find_owner() -> Address:
        *others, last = nodes
        for node in others:
            try:
                return ask(node)
            except RedisError:
                continue
        return ask(last)

    class SlotOwnerConnection(plain_class):  # type: ignore[misc,valid-type]
        def _connect(self) -> socket.socket:
            self.host, self.port = find_owner()
            opened: socket.socket = super()._connect()
            return opened

    pool.connection_class = SlotOwnerConnection
