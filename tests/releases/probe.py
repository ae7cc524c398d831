"""Prints what the package that it finds offers, a fact a line. Each version's own interpreter runs it."""

import ast
import inspect
import re
import sys
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import click

MODULES = (
    "rq_delayed",
    "rq_delayed.client",
    "rq_delayed.errors",
    "rq_delayed.testing",
)


def is_ours(thing):
    return str(getattr(thing, "__module__", "")).startswith("rq_delayed")


def arguments(path, function):
    """What a caller may rely on: where an argument goes, its name, and whether it can be left out."""
    parameters = inspect.signature(function).parameters.values()
    for position, each in enumerate(parameters):
        if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD):
            yield f"{path} takes {each.name} at position {position}"
        if each.kind in (each.KEYWORD_ONLY, each.POSITIONAL_OR_KEYWORD):
            yield f"{path} takes {each.name} by keyword"
        if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            yield f"{path} takes {each.kind.description} arguments"
    yield f"{path} requires only {[each.name for each in parameters if each.default is each.empty]}"


def describe(path, thing):
    yield path
    if inspect.isclass(thing):
        for base in thing.__mro__[1:]:
            if not is_ours(base):
                yield f"{path} derives from {base.__name__}"
        if not issubclass(thing, Exception):
            yield f"{path} is no Exception"
        # What it inherits from RQ is RQ's to keep.
        for name in {name for base in thing.__mro__ if is_ours(base) for name in vars(base)}:
            if name == "__init__" or not name.startswith("_"):
                yield from describe(f"{path}.{name}", getattr(thing, name))
    elif inspect.isroutine(thing) and callable(thing):  # not a cached property
        yield from arguments(path, thing)


def names(*, with_imported):
    for module in map(import_module, filter(find_spec, MODULES)):
        exported = getattr(module, "__all__", ())
        yield from (f"{module.__name__} exports {name}" for name in exported)
        for name in {*exported, *dir(module)}:
            thing = getattr(module, name)
            is_defined_here = getattr(thing, "__module__", None) == module.__name__
            is_public = name in exported or is_defined_here or (with_imported and is_ours(thing))
            if is_public and not name.startswith("_"):
                yield from describe(f"{module.__name__}.{name}", thing)


def command_line(path, command):
    yield path
    positional = [each for each in command.params if isinstance(each, click.Argument)]
    for position, argument in enumerate(positional):
        yield f"{path} takes {argument.nargs if argument.nargs > 0 else 'many'} at position {position}"
    for option in (each for each in command.params if isinstance(each, click.Option)):
        variables = [option.envvar] if isinstance(option.envvar, str) else option.envvar or []
        for flag in (*option.opts, *option.secondary_opts):
            yield f"{path} {flag}" + ("" if option.is_flag else " VALUE")
            yield from (f"{path} {flag} {choice}" for choice in getattr(option.type, "choices", ()))
            yield from (f"{path} {flag} is set by {variable}" for variable in variables)
            if option.multiple:
                yield f"{path} {flag} repeats"
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from command_line(f"{path} {name}", command.get_command(context, name))


def variables_without_a_flag():
    """Nothing lists these, so this finds their names among the code's strings."""
    for file in Path(import_module("rq_delayed").__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Constant) and re.fullmatch(r"(RQ|DJANGO)(_[A-Z]+)+", str(node.value)):
                yield f"variable {node.value}"


def package(*flags):
    yield from names(with_imported="--with-imported" in flags)
    yield from command_line("rq-delayed", import_module("rq_delayed.cli").cli)
    yield from variables_without_a_flag()


def operator(source):
    """It serves only on a cluster, so this asks its collector, and reads its routes from the code."""
    metrics = import_module("rq_delayed_operator.control.metrics")
    assert Path(metrics.__file__).is_relative_to(source), metrics.__file__
    for family in metrics.Collector(loops=[]).collect():
        yield f"operator {family.type} {family.name}"
        yield from (f"operator {family.name} has label {label}" for label in family._labelnames)
    for file in Path(source).rglob("*.py"):
        yield from (f"operator GET {path}" for path in re.findall(r'web\.get\("(.+?)"', file.read_text()))


if __name__ == "__main__":
    print(*{"package": package, "operator": operator}[sys.argv[1]](*sys.argv[2:]), sep="\n")
