"""How a console is set up."""

import re
from dataclasses import dataclass, field
from typing import Self

SHORTEST_TOKEN = 16
_URL = re.compile(r"(https?)://([-a-z0-9._]+)(?::([0-9]{1,5}))?((?:/[-a-z0-9._~]+)*)/?", re.IGNORECASE)
_USUAL_PORTS = {"http": "80", "https": "443"}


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


def as_token(text: str) -> str:
    """A Secret that was made with `echo` ends in a newline."""
    if len(token := text.strip()) < SHORTEST_TOKEN:
        raise ValueError(f"a token takes at least {SHORTEST_TOKEN} characters")
    return token
