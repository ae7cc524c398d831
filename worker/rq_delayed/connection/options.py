"""Checks a connection's options, from a URL or from RQ's settings, before they are used.

redis-py passes on whatever a URL holds, and a mistake surfaces only when it connects, as any kind of
exception. No message here quotes a value: a password with a stray / ? # or & spills into the other parts.
"""

import codecs
import logging
import re
import ssl
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import SplitResult, parse_qs, urlsplit

from redis.connection import URL_QUERY_ARGUMENT_PARSERS, parse_url

from rq_delayed.errors import SetupError

_warn_once = cache(logging.getLogger(__name__).warning)

FORM = "write it as redis://[user:password@]host:port/db, with / ? # & in the password percent-encoded"
USE_TLS = "for TLS, start the URL with rediss://"

Rule = tuple[str, Callable[[Any], object]]
SECONDS: Rule = ("a number of seconds above 0", lambda value: 0 < value < 1e9)
COUNT: Rule = ("a whole number, 0 or more", lambda value: int(value) >= 0)
FILE: Rule = ("a file that exists", lambda value: Path(value).is_file())
TEXT: Rule = ("UTF-8 text", lambda value: isinstance(value, bytes) or str(value).encode())
RULES: dict[str, Rule] = {
    "host": ("a host's name or address", lambda value: re.fullmatch(rb"[^\s/@,]+", value.encode("idna"))),
    "port": ("a number from 1 to 65535", lambda value: 0 < int(value) < 2**16),
    "path": TEXT,
    "db": COUNT,
    "username": TEXT,
    "password": TEXT,
    "client_name": ("ASCII with no spaces", lambda value: re.fullmatch("[!-~]+", value)),
    "lib_name": TEXT,
    "lib_version": TEXT,
    "protocol": ("2 or 3", lambda value: int(value) in (2, 3)),
    "encoding": ("an encoding such as utf-8", lambda value: "rq".encode(value) == b"rq"),
    "encoding_errors": ("an error handler such as strict", codecs.lookup_error),
    "decode_responses": TEXT,
    "max_connections": COUNT,
    "health_check_interval": COUNT,
    "socket_timeout": SECONDS,
    "socket_connect_timeout": SECONDS,
    "socket_read_size": ("a number of bytes, on redis-py 8 or later", lambda value: 0 < value < 2**31),
    "ssl_cert_reqs": (
        "none, optional or required",
        lambda value: value in ("none", "optional", "required", *ssl.VerifyMode),
    ),
    "ssl_ca_certs": FILE,
    "ssl_certfile": FILE,
    "ssl_keyfile": FILE,
    "ssl_ca_path": ("a folder that exists", lambda value: Path(value).is_dir()),
    "ssl_ca_data": ("certificates in PEM", lambda value: isinstance(value, bytes) or value.isascii()),
    "ssl_password": TEXT,
    "ssl_ciphers": TEXT,
    "ssl_min_version": ("a number of Python's ssl.TLSVersion", lambda value: value in [*ssl.TLSVersion]),
}


def clean(url: str) -> str:
    """Without what a Secret, an editor or an env file leaves around it."""
    url = url.strip().lstrip("\ufeff")
    return url[1:-1] if url[:1] in ("'", '"') and url.endswith(url[0]) else url


def read_url(url: str, *, any_option: bool = False) -> dict[str, Any]:
    """The options of a clean URL. `any_option` is for a client class that may have some of its own."""
    if not re.match("(rediss?|unix)://", url, re.IGNORECASE):
        raise _unreadable(_advice_on_scheme(url))
    try:
        parts = urlsplit(url)
        parts.port  # noqa: B018  # raises unless it is a number
    except ValueError:
        raise _unreadable(FORM) from None
    if parts.scheme != "unix":
        if "@" in parts.path + parts.fragment + parts.query.partition("=")[0]:
            raise _unreadable(FORM)
        if not re.fullmatch(r"/*\d*/*", parts.path):  # the app's producers get database 0 too
            _warn_once("The Redis URL's path is ignored: a database, after the host and a slash, is a number")
    for name in parse_qs(parts.query):
        _check_name(name, parts, any_option)
    try:
        options: dict[str, Any] = parse_url(url)
    except ValueError as error:  # names an option that redis-py knows, and not its value
        raise _unreadable(str(error)) from None
    return options


def checked_config(config: Mapping[str, Any]) -> Mapping[str, Any]:
    """RQ's settings other than REDIS_URL, where redis-py's own complaint would not name the one at fault."""
    if (sentinel := config.get("SENTINEL")) is not None:
        instances = sentinel.get("INSTANCES", ()) if isinstance(sentinel, Mapping) else None
        if instances is None or any(isinstance(each, str) or len(each) != 2 for each in instances):
            raise SetupError("RQ's setting SENTINEL must be a dict, whose INSTANCES are (host, port) pairs")
        for host, port in instances:
            check_values({"host": host, "port": port}, "SENTINEL's INSTANCES")
        return config
    trimmed = dict(config)
    for name in ("host", "port", "db", "ssl", "ssl_cert_reqs", "ssl_ca_certs", "ssl_certfile", "ssl_keyfile"):
        if isinstance(value := config.get(setting := f"REDIS_{name.upper()}"), str):
            trimmed[setting] = value = value.strip()  # a Secret often ends with a newline
        if not name.startswith("ssl"):  # those count only with TLS, and are checked on the client
            check_values({name: value}, setting)
    return trimmed


def check_values(options: Mapping[str, Any], source: str) -> None:
    for name, (expected, accepts) in RULES.items():
        if options.get(name) in (None, ""):
            continue
        with suppress(ValueError, TypeError, LookupError, AttributeError, OSError):
            if accepts(options[name]):
                continue
        raise SetupError(f"in {source}, {name} must be {expected}")


def _check_name(name: str, parts: SplitResult, any_option: bool) -> None:
    if name in RULES or name in URL_QUERY_ARGUMENT_PARSERS:
        if name.startswith("ssl_") and parts.scheme != "rediss":
            raise _unreadable(f"its option {name} needs TLS: start the URL with rediss://")
    elif name in ("ssl", "tls") and not any_option:
        raise _unreadable(f"remove its option {name}; {USE_TLS}")
    elif not any_option:
        if "@" in parts.query + parts.fragment or "password=" in parts.query:  # it may be a piece of that
            raise _unreadable(f"it has an option that redis-py doesn't take from a URL; {FORM}")
        raise _unreadable(f"remove its option {name!r}, which redis-py doesn't take from a URL")


def _advice_on_scheme(url: str) -> str:
    if re.search(r",\s*(password|ssl)=", url, re.IGNORECASE):
        return "it is a connection string for .NET; write it as rediss://:password@host:port"
    if url.startswith(("http://", "https://")):
        return "it is the address of a web API; use the one that starts with rediss://"
    if url.startswith("redis-cli"):
        return f"it is a redis-cli command; give only its URL, and {USE_TLS}"
    if url.startswith(("sentinel://", "redis+sentinel://")):
        return "name each Sentinel with --sentinel"
    return f"it must start with redis://, rediss:// or unix://; {FORM}" if url else "it is empty"


def _unreadable(advice: str) -> SetupError:
    return SetupError(f"the Redis URL can't be read: {advice}")
