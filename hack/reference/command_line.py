"""The commands and their flags, from click. Not from --help, whose layout varies with the terminal."""

import inspect
import re
from collections.abc import Iterator, Sequence
from typing import Any

import click

from reference.markdown import code, described, link, prose, table
from rq_delayed.cli import COMMANDS, cli, options, triage_options

SOURCE = "the commands' help texts"

INTRODUCTION = """\
# The command line

This page lists every command of `rq-delayed` with its flags, as `rq-delayed COMMAND --help` does.
`python -m rq_delayed` works too. In a cluster, run a command in the timer's pod, which already has the
settings for Redis: `kubectl exec deploy/shop-timer -- rq-delayed info`.

Where a flag has an environment variable, you can set that instead. [Times and durations](times.md) has the
forms of those values."""

# The options that these decorators add are listed once.
SHARED = {
    "Connection flags": options.with_setup,
    "Logging flags": options.with_logging,
    "Filters": triage_options.with_filters,
}


def blocks() -> Iterator[str]:
    context = click.Context(cli)
    commands = {name: command for name in COMMANDS if (command := cli.get_command(context, name))}
    shared = {title: click.command()(add(lambda: None)).params for title, add in SHARED.items()}
    yield INTRODUCTION
    summaries = ([link(code(name), name), _paragraphs(name, each)[0]] for name, each in commands.items())
    yield table(["Command", "What it does"], summaries)
    for name, command in commands.items():
        yield from section(name, command, shared)
    for title, flags in shared.items():
        yield from (f"## {title}", _table(title, flags))


def section(name: str, command: click.Command, shared: dict[str, list[click.Parameter]]) -> Iterator[str]:
    arguments = [_usage(each) for each in command.params if isinstance(each, click.Argument)]
    yield f"## {name}"
    yield f"```text\n{' '.join(['rq-delayed', name, '[OPTIONS]', *arguments])}\n```"
    yield from _paragraphs(name, command)
    flags = {_identity(each): each for each in command.params if isinstance(each, click.Option)}
    groups = [title for title, group in shared.items() if {*map(_identity, group)} <= flags.keys()]
    for title in groups:
        for each in shared[title]:
            del flags[_identity(each)]
    if groups:
        yield f"This command takes {' and '.join(f'the {link(title.lower(), title)}' for title in groups)}."
    if flags:
        yield _table(name, list(flags.values()))


def _identity(flag: Any) -> tuple[str, str]:
    return flag.opts[0], flag.help


def _paragraphs(name: str, command: click.Command) -> list[str]:
    """In click, a paragraph that starts with \\b keeps its lines."""
    parts = inspect.cleandoc(described(f"the command {name}", command.help)).split("\n\n")
    return [f"```text\n{part[2:]}\n```" if part.startswith("\b") else _prose(part) for part in parts]


def _prose(text: str) -> str:
    """Help texts name flags bare, as a terminal shows them."""
    return prose(re.sub(r"`[^`]*`|(?<![\w-])--[a-z][-\w]*", lambda found: code(found[0].strip("`")), text))


def _usage(argument: click.Argument) -> str:
    if argument.metavar:
        return argument.metavar
    name = str(argument.name).upper()
    return (name if argument.required else f"[{name}]") + ("..." if argument.nargs != 1 else "")


def _table(owner: str, flags: Sequence[Any]) -> str:
    rows = (
        [
            _names(flag),
            _default(flag),
            code(flag.envvar) if flag.envvar else "",
            _prose(described(f"{flag.opts[0]} of {owner}", flag.help)) + _allowed(flag.type),
        ]
        for flag in flags
        if not flag.hidden
    )
    return table(["Flag", "Default", "Variable", "Description"], rows)


def _names(flag: Any) -> str:
    first, *others = flag.opts + flag.secondary_opts
    return ", ".join(map(code, [f"{first} {_value(flag)}".strip(), *others]))


def _value(flag: Any) -> str:
    if flag.is_flag:
        return ""
    kind = "choice" if isinstance(flag.type, click.Choice) else flag.type.name.removesuffix(" range")
    return str(flag.metavar or kind.upper())


def _default(flag: Any) -> str:
    if flag.required:
        return "Required"
    values = flag.default if isinstance(flag.default, list | tuple) else [flag.default]
    return ", ".join(code(each) for each in values if type(each) in (str, int, float) and each != "")


def _allowed(kind: Any) -> str:
    if type(kind) is click.Choice:
        return f" The choices are {', '.join(map(code, kind.choices))}."
    if isinstance(kind, click.IntRange) and kind.min is not None and kind.max is not None:
        return f" It can be from {kind.min:,} to {kind.max:,}."
    return ""
