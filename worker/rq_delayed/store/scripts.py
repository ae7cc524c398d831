"""Loads and runs the Lua scripts.

A `--#use` line stands for those files of lua/lib. Lua defines a script's functions anew on every call, so a
line inside a block keeps that cost from the calls that never get there.

Each script first checks that Redis allows every command in its source: see lib/base.lua.
"""

import json
import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from redis import Redis
from redis.commands.core import Script

from rq_delayed.model.keys import KEY_PREFIX
from rq_delayed.model.text import raw, text
from rq_delayed.store.script_commands import ARGUMENTS, checks_of, commands_in

LUA = Path(__file__).with_name("lua")

# While rq_delayed.testing is in use, what this process's scripts take for the reply of TIME. It travels with
# each call and is never stored, so no other client of that Redis can be left with a wrong clock.
test_clock: tuple[int, int] | None = None


_to_json = json.JSONEncoder(
    ensure_ascii=False, separators=(",", ":"), check_circular=False, default=text
).encode


def _with_libraries(source: bytes, in_scope: set[bytes]) -> bytes:
    def include(line: re.Match[bytes]) -> bytes:
        defined = in_scope.copy() if line["indent"] else in_scope
        parts = []
        for name in line["names"].split():
            if name not in defined:
                defined.add(name)
                parts.append(_with_libraries((LUA / "lib" / f"{name.decode()}.lua").read_bytes(), defined))
        return b"\n".join(parts)

    return re.sub(rb"(?m)^(?P<indent> *)--#use (?P<names>.*)", include, source)


def _source(name: str) -> bytes:
    shebang, body = (LUA / f"{name}.lua").read_bytes().split(b"\n", 1)
    return _with_libraries(shebang + b"\n--#use base\n" + body, set())


@cache
def script(name: str, allow_oom: bool) -> Script:
    shebang, source = _source(name).split(b"\n", 1)
    checks = b"'only reads'" if b"no-writes" in shebang else checks_of(commands_in(source))
    source = source.replace(b"--#checks", checks, 1)
    first_line = b"#!lua flags=allow-oom" if allow_oom else shebang
    return Script(None, first_line + b"\n" + source)  # type: ignore[arg-type]  # each call names its client


@cache
def needs_to_move_jobs() -> list[list[str]]:
    """The commands without which jobs stand still. Any script checks those given as its argument `needs`."""
    commands = commands_in(b"".join(map(_source, ("turn", "promote", "recover"))))
    return [[name, *[f"{KEY_PREFIX}*"] * ARGUMENTS[name]] for name in commands]


def run_script(
    redis: Redis, name: str, args: Mapping[str, object], *more: Any, allow_oom: bool = False
) -> Any:
    return script(name, allow_oom)(keys=[KEY_PREFIX], args=[_document(args), *more], client=redis)


def send_script(connection: Any, name: str, args: Mapping[str, object]) -> None:
    """The caller reads the reply, which is `NoScriptError` until `run_script` has loaded the script."""
    command = b"EVALSHA", script(name, False).sha, b"1", KEY_PREFIX, _document(args)
    connection.send_command(*command, check_health=False)  # a PING would be given an earlier call's reply


def _document(args: Mapping[str, object]) -> bytes:
    return raw(_to_json({**args, "test_clock": test_clock} if test_clock else args))
