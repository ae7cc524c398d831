"""Makes what Redis runs of the Lua files: one bundle for all scripts that have the same first line.

A file is a script if it starts with `#!lua`, and otherwise a module. `require('jobs.places')` runs
jobs/places.lua the first time that a call needs it, so a call pays nothing for the others. Most scripts can
come to most modules, so a bundle for each would take ten times the memory in Redis.
"""

import re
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
    flags: str
    body: str

    def source_of(self, line: int) -> str:
        lines = _lines(self.flags)  # anew, as only an error needs them
        name, number = lines[min(max(line - 2, 0), len(lines) - 1)][1:]
        return f"{_file(name)}:{number}" if name else "bundling.py"


def _file(name: str) -> str:
    return f"{name.replace('.', '/')}.lua"


@cache
def _source(name: str) -> str:
    return (STORE / _file(name)).read_text(encoding="utf-8")


@cache
def _reached_from(name: str, *, at_once: bool = False) -> list[str]:
    """By their names in quotes. With `at_once`, only the modules that every call runs."""
    found = [name]
    for each in found:
        source = "".join(_REQUIRED_AT_TOP.findall(_source(each))) if at_once else _source(each)
        found += sorted(set(_QUOTED_NAME.findall(source)) - set(found))
    return found


def sources_of(name: str, *, at_once: bool = False) -> str:
    return "".join(map(_source, [*PRELUDE, *_reached_from(name, at_once=at_once)]))


@cache
def scripts_by_flags() -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for name in sorted(f"{path.parent.name}.{path.stem}" for path in STORE.glob("*/*.lua")):
        if _source(name).startswith("#!lua"):
            found.setdefault(_source(name).partition("\n")[0], []).append(name)
    return found


def bundle_of(script: str) -> Bundle:
    return _bundle(_source(script).partition("\n")[0])


def _checks(script: str) -> str:
    """Lua that gives `check_rights` the commands of the script, and of the modules that it can come to."""
    is_in_two_steps = "require_all_rights()" in _source(script)
    first, every = (checks_of(sources_of(script, at_once=each)) for each in (is_in_two_steps, False))
    checks = [first, every] if is_in_two_steps else [every]
    return f"check_rights({', '.join(f'function(check, key) return {each} end' for each in checks)})"


@cache
def _bundle(flags: str) -> Bundle:
    return Bundle(flags, "\n".join(line for line, _, _ in _lines(flags)))


def _lines(flags: str) -> list[tuple[str, str, int]]:
    """Each with the module and the line that it comes from."""
    scripts, only_reads = scripts_by_flags()[flags], "no-writes" in flags
    lines: list[tuple[str, str, int]] = []

    def add(*generated: str) -> None:
        lines.extend((line, "", 0) for line in generated)

    def add_file(name: str) -> None:
        for number, line in enumerate(map(str.strip, _source(name).split("\n")), 1):
            if line and not line.startswith(("--", "#!")):
                lines.append((line, name, number))

    add(f"local only_reads = {str(only_reads).lower()}")
    for part in PRELUDE:
        add_file(part)
    add("local modules = {}", "local function require(name)", "local module = modules[name]")
    add("if module then return module")
    # The modules come first, as each name that is passed over costs a comparison.
    for name in dict.fromkeys(
        [*(each for script in scripts for each in _reached_from(script)[1:]), *scripts]
    ):
        add(f"elseif name == '{name}' then module = (function()")
        if name in scripts and not only_reads:  # Redis's own check stops one that only reads, at no risk
            add(_checks(name))
        add_file(name)
        add("end)()")
    add("end", "modules[name] = module", "return module", "end", "return finish(require(args.script))")
    return lines
