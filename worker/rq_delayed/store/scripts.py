"""Runs the Lua scripts. Each is named as its file is under this folder: "jobs.add" is jobs/add.lua."""

import json
import re
from collections.abc import Mapping
from functools import cache
from typing import Any

from redis import Redis, ResponseError
from redis.commands.core import Script
from redis.exceptions import NoScriptError

from rq_delayed.model.keys import KEY_PREFIX
from rq_delayed.model.text import raw, text
from rq_delayed.store.bundling import bundle_of, sources_of
from rq_delayed.store.rights import ARGUMENTS, commands_in

# While rq_delayed.testing is in use, what this process's scripts take for the reply of TIME. It travels with
# each call and is never stored, so no other client of that Redis can be left with a wrong clock.
test_clock: tuple[int, int] | None = None


_to_json = json.JSONEncoder(
    ensure_ascii=False, separators=(",", ":"), check_circular=False, default=text
).encode


@cache
def script(name: str, allow_oom: bool) -> Script:
    bundle = bundle_of(name)
    return _script("#!lua flags=allow-oom" if allow_oom else bundle.flags, bundle.body)


@cache
def _script(flags: str, body: str) -> Script:
    return Script(None, f"{flags}\n{body}".encode())  # type: ignore[arg-type]  # each call names its client


@cache
def needs_to_move_jobs() -> list[list[str]]:
    """The commands without which jobs stand still. Any script checks those given as its argument `needs`."""
    commands = commands_in("".join(map(sources_of, ("leases.round_trip", "jobs.promote", "leases.recover"))))
    return [[name, *[f"{KEY_PREFIX}*"] * ARGUMENTS[name]] for name in commands]


def run_script(
    redis: Redis, name: str, args: Mapping[str, object], *more: Any, allow_oom: bool = False
) -> Any:
    """Returns what `read_reply` takes."""
    call, arguments = script(name, allow_oom), [_document(name, args), *more]
    try:
        try:
            return call(keys=[KEY_PREFIX], args=arguments, client=redis)
        except NoScriptError:  # the scripts were flushed just after redis-py had loaded it
            return call(keys=[KEY_PREFIX], args=arguments, client=redis)
    except ResponseError as error:
        name_source(error, name)
        raise


def send_script(connection: Any, name: str, args: Mapping[str, object]) -> None:
    """The caller reads the reply, which is `NoScriptError` until `run_script` has loaded the script."""
    command = b"EVALSHA", script(name, False).sha, b"1", KEY_PREFIX, _document(name, args)
    connection.send_command(*command, check_health=False)  # a PING would be given an earlier call's reply


def name_source(error: ResponseError, name: str) -> None:
    """Redis counts the lines of the bundle."""
    message = re.sub(
        r"@?user_script:(\d+)", lambda found: bundle_of(name).source_of(int(found[1])), str(error)
    )
    error.args = (message,)


def _document(name: str, args: Mapping[str, object]) -> bytes:
    """The name comes first, where SLOWLOG shows it."""
    return raw(_to_json({"script": name, **args, **({"test_clock": test_clock} if test_clock else {})}))
