"""How a console is set up."""

import ipaddress
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

from rq_delayed.errors import SetupError

SHORTEST_TOKEN = 16
_URL = re.compile(r"(https?)://([-a-z0-9._]+)(?::([0-9]{1,5}))?((?:/[-a-z0-9._~]+)*)/?", re.IGNORECASE)
_USUAL_PORTS = {"http": "80", "https": "443"}
_HEADERS_WITH_SECRETS = re.compile("cookie|authorization|token|secret|password|jwt|assertion", re.IGNORECASE)

Network = ipaddress.IPv4Network | ipaddress.IPv6Network


@dataclass(frozen=True)
class PublicUrl:
    origin: str  # as a browser sends it
    host: str
    prefix: str

    @classmethod
    def parse(cls, text: str) -> Self:
        if not (match := _URL.fullmatch(text.strip())):
            raise ValueError(f"{text!r} is not like https://ops.example.com/shop, with no user or query")
        scheme, host, port = match[1].lower(), match[2].lower(), match[3]
        is_usual = port in (None, _USUAL_PORTS[scheme])
        return cls(f"{scheme}://{host}" + ("" if is_usual else f":{port}"), host, match[4])

    def __str__(self) -> str:
        return self.origin + self.prefix


@dataclass(frozen=True, kw_only=True)
class Settings:
    token: str = field(repr=False)
    is_read_only: bool = False
    hides_arguments: bool = False
    public_url: PublicUrl | None = None
    user_header: str | None = None
    trusted_proxies: Sequence[Network] = ()

    def __post_init__(self) -> None:
        if self.user_header and not self.trusted_proxies:
            raise SetupError(
                "--user-header needs --trusted-proxy, the address of the proxy that sets it: "
                "anyone else could send any name"
            )

    def trusts(self, peer: str) -> bool:
        try:
            address = ipaddress.ip_address(peer)
        except ValueError:
            return False
        address = getattr(address, "ipv4_mapped", None) or address
        return any(address in network for network in self.trusted_proxies)


def as_header_name(text: str) -> str:
    """The server drops a header with an underscore, which could pass for one with a hyphen."""
    if not re.fullmatch("[A-Za-z][-A-Za-z0-9]*", name := text.strip()):
        raise ValueError(f"{text!r} is not like X-Forwarded-User, with only letters, digits and hyphens")
    if _HEADERS_WITH_SECRETS.search(name):
        raise ValueError(f"{name} seems to carry a secret, which everyone would see as the user's name")
    return name


def as_network(text: str) -> Network:
    try:
        network = ipaddress.ip_network(text.strip())
    except ValueError:
        raise ValueError(f"{text!r} is no address such as 10.0.3.7, or network such as 10.0.3.0/24") from None
    if not network.prefixlen:
        raise ValueError(f"{network} would trust everyone: give the proxy's own address or network")
    return network


def as_token(text: str) -> str:
    """A Secret that was made with `echo` ends in a newline."""
    if len(token := text.strip()) < SHORTEST_TOKEN:
        raise ValueError(f"a token takes at least {SHORTEST_TOKEN} characters")
    return token
