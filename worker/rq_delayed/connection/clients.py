"""Turns settings into a Redis client: direct, through Sentinel, or to one slot of a cluster."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any
from urllib.parse import urlsplit

from redis import Redis, Sentinel
from redis.backoff import NoBackoff
from redis.connection import SSLConnection
from redis.crc import key_slot
from redis.retry import Retry
from redis.sentinel import SentinelConnectionPool

from rq_delayed.connection.certificates import accept_certificates_for
from rq_delayed.connection.cluster import follow_slot_owner
from rq_delayed.connection.options import check_values, checked_config, clean, read_url
from rq_delayed.connection.sentinel import MasterWatch
from rq_delayed.connection.sockets import Address as Address
from rq_delayed.connection.sockets import time_out_on_silence
from rq_delayed.errors import SetupError
from rq_delayed.model.keys import KEY_PREFIX
from rq_delayed.store.errors import explain_refusals

# A dropped connection must be noticed, and a new one made, well within a lease.
TIMEOUT_SECONDS = 3
OLDEST_REDIS = (7, 0, 0)
HAS_HASH_TAG = key_slot(f"{KEY_PREFIX}a".encode()) == key_slot(f"{KEY_PREFIX}b".encode())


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
        client = self._plain_client(timeout)
        pool = client.connection_pool
        options = pool.connection_kwargs
        pool.max_connections = 2**31  # each job thread may need one
        options["decode_responses"] = False
        for name in ("legacy_responses", "retry_on_error"):  # the app's choices for its own clients
            options.pop(name, None)
        # Any less, and a call that blocks for a job would time out.
        options["socket_timeout"] = max(options["socket_timeout"], TIMEOUT_SECONDS)
        options["password"] = options.get("password") or self.password
        check_values({"password": self.password}, "--redis-password")
        explain_refusals(pool)
        time_out_on_silence(pool)
        if isinstance(pool, SentinelConnectionPool):
            url_host = self._url_options().get("host")
            accept_certificates_for([*filter(None, [url_host]), *self._master_watch.hosts], pool)
            self._master_watch.attach(pool)
        elif HAS_HASH_TAG and "host" in options:
            follow_slot_owner(pool)
        # RQ keeps the server's version here. Left to ask INFO, it fails if the field is hidden, and takes
        # a server that refuses the command for Redis 5.
        setattr(client, "__rq_redis_server_version", OLDEST_REDIS)
        return client

    @cached_property
    def _master_watch(self) -> MasterWatch:
        pool: Any = self._plain_client(TIMEOUT_SECONDS).connection_pool
        return MasterWatch(pool.sentinel_manager, pool.service_name)

    def _plain_client(self, timeout: float) -> Redis:
        prompt = {
            "socket_timeout": timeout,
            "socket_connect_timeout": TIMEOUT_SECONDS,
            "retry": Retry(NoBackoff(), 0),
        }
        source = "the Redis URL" if self._url is not None else "RQ's settings for Redis"
        from_url = self._url_options()
        check_values(from_url, source)
        try:
            client = self._through_sentinel(prompt) if self.sentinels else self._direct(prompt)
            pool = client.connection_pool
            check_values(pool.connection_kwargs, source)
            pool.connection_class(**pool.connection_kwargs)  # refuses an option that it doesn't know
        except SetupError:
            raise
        except Exception as error:  # from redis-py, RQ or the app's client class
            cause = self._without_secrets(f"{type(error).__name__}: {error}")
            raise SetupError(f"can't make a client from {source}: {cause}") from None
        if from_url.get("connection_class") is SSLConnection or (self.sentinels and self.ca_file):
            # Said outright, because redis-py 5 checks no name unless it is asked to.
            verifies = from_url.get("ssl_cert_reqs") != "none"
            pool.connection_kwargs["ssl_check_hostname"] = verifies and from_url.get(
                "ssl_check_hostname", True
            )
        return client

    @property
    def _config(self) -> Mapping[str, Any]:
        return self.rq_config or os.environ

    @property
    def _url(self) -> str | None:
        url = self.url or (None if self.sentinels else self._config.get("REDIS_URL"))
        return None if url is None else clean(str(url))

    def _url_options(self) -> dict[str, Any]:
        return {} if self._url is None else read_url(self._url, any_option=self.client_class is not Redis)

    def _without_secrets(self, message: str) -> str:
        in_url = self._url and urlsplit(self._url).password
        passwords = [in_url, self._url_options().get("password"), self._config.get("REDIS_PASSWORD")]
        for secret in filter(None, [self._url, *passwords]):
            message = message.replace(str(secret), "***")
        return " ".join(message.split())

    def _direct(self, prompt: dict[str, Any]) -> Redis:
        if self._url:
            client = self.client_class.from_url(self._url, **prompt)
        else:
            from rq.cli.helpers import (
                get_redis_from_config,  # only now: RQ's whole command line comes with it
            )

            client = get_redis_from_config(checked_config(self._config), self.client_class)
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
        asking = {"password": self.sentinel_password, "ssl_check_hostname": True}
        sentinel = Sentinel(self.sentinels, sentinel_kwargs=asking | tls, **tls | options)
        client: Redis = sentinel.master_for(self.sentinel_master, redis_class=self.client_class)
        return client
