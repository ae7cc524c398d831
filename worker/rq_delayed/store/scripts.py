"""Loads and runs the Lua scripts. A script's `--#use` line names the files of lua/lib that it needs."""

import json
import re
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from redis import Redis
from redis.commands.core import Script

from rq_delayed.store.compat import KEY_PREFIX

LUA = Path(__file__).with_name("lua")


def text(raw: bytes) -> str:
    """Reads an id or a name so that it goes back into a script unchanged, whatever its bytes."""
    return raw.decode(errors="surrogateescape")


_to_json = json.JSONEncoder(
    ensure_ascii=False, separators=(",", ":"), check_circular=False, default=text
).encode


@cache
def script(name: str) -> Script:
    shebang, body = (LUA / f"{name}.lua").read_bytes().split(b"\n", 1)
    uses = ["base", *b" ".join(re.findall(rb"^--#use (.*)", body, re.MULTILINE)).decode().split()]
    parts = [shebang, *((LUA / "lib" / f"{part}.lua").read_bytes() for part in uses), body]
    return Script(None, b"\n".join(parts))  # type: ignore[arg-type]  # each call names its client


def run_script(redis: Redis, name: str, args: Mapping[str, object], *more: Any) -> Any:
    document = _to_json(args).encode(errors="surrogateescape")
    return script(name)(keys=[KEY_PREFIX], args=[document, *more], client=redis)


def pairs(flat: list[bytes]) -> Iterator[tuple[bytes, bytes]]:
    """A hash as a script returns it."""
    items = iter(flat)
    return zip(items, items, strict=True)
