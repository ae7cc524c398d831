"""Loads and runs the Lua scripts. A file's `--#use` line names the files of lua/lib that it needs."""

import json
import re
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from redis import Redis
from redis.commands.core import Script

from rq_delayed.store.keys import KEY_PREFIX

LUA = Path(__file__).with_name("lua")


def text(raw: bytes) -> str:
    """Reads an id or a name so that it goes back into a script unchanged, whatever its bytes."""
    return raw.decode(errors="surrogateescape")


_to_json = json.JSONEncoder(
    ensure_ascii=False, separators=(",", ":"), check_circular=False, default=text
).encode


def _add_with_libraries(source: bytes, parts: list[bytes]) -> None:
    for name in b" ".join(re.findall(rb"^--#use (.*)", source, re.MULTILINE)).decode().split():
        _add_with_libraries((LUA / "lib" / f"{name}.lua").read_bytes(), parts)
    if source not in parts:
        parts.append(source)


@cache
def script(name: str, allow_oom: bool) -> Script:
    shebang, body = (LUA / f"{name}.lua").read_bytes().split(b"\n", 1)
    parts = [b"#!lua flags=allow-oom" if allow_oom else shebang]
    _add_with_libraries(b"--#use base\n" + body, parts)
    return Script(None, b"\n".join(parts))  # type: ignore[arg-type]  # each call names its client


def run_script(
    redis: Redis, name: str, args: Mapping[str, object], *more: Any, allow_oom: bool = False
) -> Any:
    document = _to_json(args).encode(errors="surrogateescape")
    return script(name, allow_oom)(keys=[KEY_PREFIX], args=[document, *more], client=redis)


def pairs(flat: list[bytes]) -> Iterator[tuple[bytes, bytes]]:
    """A hash as a script returns it."""
    items = iter(flat)
    return zip(items, items, strict=True)
