"""Makes one script for Redis of a Lua file, the prelude and the modules that it can come to.

A file is a script if it starts with `#!lua`, and otherwise a module. `require('jobs.places')` runs
jobs/places.lua the first time that a call needs it, so a call pays nothing for the others. A module is in
the bundle if its name stands in quotes in a file that is.
"""

import re
from bisect import bisect_right
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from rq_delayed.store.rights import checks_of

STORE = Path(__file__).parent
PRELUDE = ("prelude.commands", "prelude.request", "prelude.batching")

_QUOTED_NAME = re.compile(r"'([a-z_]+\.[a-z_]+)'")
_REQUIRED_AT_TOP = re.compile(r"(?m)^local (?!function).*")


@dataclass(frozen=True)
class Bundle:
    flags: str  # its first line
    body: str
    starts: list[tuple[int, str]]  # each file, by the line on which it starts

    def source_of(self, line: int) -> str:
        start, file = self.starts[max(0, bisect_right(self.starts, line, key=lambda each: each[0]) - 1)]
        return f"{file}:{line - start + 1}"


def _file(name: str) -> str:
    return f"{name.replace('.', '/')}.lua"


@cache
def _source(name: str) -> str:
    return (STORE / _file(name)).read_text(encoding="utf-8")


def _reached_from(name: str, *, at_once: bool = False) -> list[str]:
    """With `at_once`, only the modules that every call runs."""
    found = [name]
    for each in found:
        source = "".join(_REQUIRED_AT_TOP.findall(_source(each))) if at_once else _source(each)
        found += sorted(set(_QUOTED_NAME.findall(source)) - set(found))
    return found


def sources_of(name: str, *, at_once: bool = False) -> str:
    return "".join(map(_source, [*PRELUDE, *_reached_from(name, at_once=at_once)]))


@cache
def bundle(name: str) -> Bundle:
    flags, _, main = _source(name).partition("\n")
    lines: list[str] = []
    starts: list[tuple[int, str]] = []

    def add(file: str, source: str) -> None:
        starts.append((len(lines) + 2, _file(file)))
        lines.extend(source.split("\n"))

    # Redis's own check stops a script that only reads, at no risk.
    only_reads = "no-writes" in flags
    first, every = (
        "true" if only_reads else checks_of(sources_of(name, at_once=at_once))
        for at_once in ("require_all_rights()" in main, False)
    )
    lines += [
        f"local only_reads = {str(only_reads).lower()}",
        f"local function check_first_commands(check, key) return {first} end",
        f"local function check_all_commands(check, key) return {every} end",
    ]
    for part in PRELUDE:
        add(part, _source(part))
    lines += ["local modules = {}", "local function require(name)", "local module = modules[name]"]
    lines.append("if module then return module")
    for module in _reached_from(name)[1:]:
        lines.append(f"elseif name == '{module}' then module = (function()")
        add(module, _source(module))
        lines.append("end)()")
    lines += ["end", "modules[name] = module", "return module", "end", "return finish((function()"]
    add(name, "\n" + main)
    lines.append("end)())")
    return Bundle(flags, "\n".join(lines), starts)
