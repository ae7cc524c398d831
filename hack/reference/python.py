"""The Python API. Its text is read from the source, as `inspect` shows types differently in each Python."""

import ast
import inspect
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from itertools import pairwise
from typing import Any

from django.conf import settings

from reference.markdown import code, described, link, prose, table

SOURCE = "the signatures and docstrings in rq_delayed"

INTRODUCTION = """\
# The Python API

This page lists everything that you can import from `rq_delayed`, `rq_delayed.testing` and
`rq_delayed.django`. Start with `DelayedQueue`, as in [Delay a job](../how-to/delay-a-job.md). The methods
that it has from RQ's `Queue` are in RQ's documentation. Wherever a duration can be a `float`, that is a
number of seconds."""

MODULES = ("rq_delayed", "rq_delayed.testing", "rq_delayed.django")
FIRST = ("DelayedQueue", "TestWorker", "Batch")
# Users meet these types without importing them.
MET = {
    "BatchStatus": "rq_delayed.api.batches",
    "Counts": "rq_delayed.store.batches.batches",
    "ScheduleOptions": "rq_delayed.api.schedule_options",
}
# A method with no docstring is described by that of the blocking class.
BLOCKING = {"AsyncDelayedQueue": "DelayedQueue", "AsyncBatch": "Batch", "AsyncTestWorker": "TestWorker"}
# Our other overrides of RQ's methods keep their meaning.
CHANGED_FROM_RQ = ("enqueue_at", "enqueue_in")
INTERNAL = ("BatchStatus.of", "Progress.read")
# This name is RQ's own class where RQ has one, and our docstring is on its stand-in.
STAND_INS = {"DuplicateJobError": "rq_delayed.rq_adapter.versions.release"}

Function = ast.FunctionDef | ast.AsyncFunctionDef


@dataclass(frozen=True)
class Member:
    owner: type
    doc: str | None
    function: Function | None = None  # None for an attribute or a property
    annotation: ast.expr | None = None


def blocks() -> Iterator[str]:
    settings.configure(RQ_QUEUES={})  # django-rq reads them as it is imported
    groups = {f"`{name}`": _exported(import_module(name)) for name in MODULES}
    groups["Types that you don't import"] = {
        name: getattr(import_module(at), name) for name, at in MET.items()
    }
    public = {name: value for group in groups.values() for name, value in group.items()}
    yield INTRODUCTION
    yield "\n".join(
        f"- {title}: {', '.join(link(code(name), _heading(name)) for name in group)}"
        for title, group in groups.items()
    )
    for title, group in groups.items():
        yield f"## {title}"
        for name, value in group.items():
            yield from entry(name, value, public)


def _exported(module: Any) -> dict[str, Any]:
    """The main classes come first, and the exceptions last."""

    def place(name: str) -> tuple[int, bool, bool]:
        main = BLOCKING.get(name, name)
        return FIRST.index(main) if main in FIRST else len(FIRST), name in BLOCKING, name.endswith("Error")

    return {name: getattr(module, name) for name in sorted(module.__all__, key=place)}


def entry(name: str, value: Any, public: dict[str, Any]) -> Iterator[str]:
    node = _definition(STAND_INS.get(name, value.__module__), name)
    yield f"### {_heading(name)}"
    if isinstance(node, Function):
        yield _signature(name, node)
    yield prose(described(name, ast.get_docstring(node)))
    if isinstance(node, ast.ClassDef) and name not in STAND_INS:
        yield from _class(name, value, public)


def _heading(name: str) -> str:
    """Anchors have no case, and there are both `Progress` and `progress`."""
    return f"The function `{name}`" if name.islower() else f"`{name}`"


def _class(name: str, cls: type, public: dict[str, Any]) -> Iterator[str]:
    members, blocking = _members(cls, public), public.get(BLOCKING.get(name, ""))
    if blocking:
        alike = [key for key, each in members.items() if not each.doc or issubclass(blocking, each.owner)]
        alike = [key for key in alike if hasattr(blocking, key) or key in _members(blocking, public)]
        listed = ", ".join(_awaited(key, members.pop(key)) for key in alike)
        yield f"These work as in {link(code(BLOCKING[name]), BLOCKING[name])}: {listed}."
    if (constructor := members.pop("__init__", None)) and constructor.doc and constructor.function:
        yield from (_signature(name, constructor.function), prose(constructor.doc))
    docs = {key: prose(described(f"{name}.{key}", each.doc)) for key, each in members.items()}
    if attributes := {key: each for key, each in members.items() if not each.function}:
        rows = ([code(key), _type(each.annotation), docs[key]] for key, each in attributes.items())
        yield table(["Name", "Type", "Description"], rows)
    for key, member in members.items():
        if member.function:
            yield from (f"#### `{name}.{key}`", _signature(key, member.function), docs[key])


def _members(cls: type, public: dict[str, Any]) -> dict[str, Member]:
    """Those that it inherits too, unless they are listed under another class or come from a library."""
    listed = [each for each in cls.__mro__[1:] if each in public.values()]
    ours = [each for each in cls.__mro__ if each.__module__.startswith("rq_delayed.")]
    foreign = {key for each in cls.__mro__ if each not in ours for key in vars(each)}
    members: dict[str, Member] = {}
    for owner in reversed(ours):
        if not any(issubclass(each, owner) for each in listed):
            members |= _declared(owner, _definition(owner.__module__, owner.__name__).body)
    return {
        key: member
        for key, member in members.items()
        if key in CHANGED_FROM_RQ
        or (key == "__init__" and member.doc)
        or not (key.startswith("_") or key in foreign or f"{cls.__name__}.{key}" in INTERNAL)
    }


def _declared(owner: type, body: list[ast.stmt], prefix: str = "") -> dict[str, Member]:
    """Of what `__init__` assigns, only that with a docstring is public."""
    members = {}
    for node, after in pairwise([*body, ast.Pass()]):
        if isinstance(node, Function) and not prefix:
            is_property = any(ast.unparse(each).endswith("property") for each in node.decorator_list)
            members[node.name] = Member(
                owner, ast.get_docstring(node), None if is_property else node, node.returns
            )
            if node.name == "__init__":
                members |= _declared(owner, node.body, "self.")
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            target = ast.unparse(node.targets[0] if isinstance(node, ast.Assign) else node.target)
            doc = ast.get_docstring(ast.Module([after], []))
            if doc or not prefix:
                members[target.removeprefix(prefix)] = Member(
                    owner, doc, None, getattr(node, "annotation", None)
                )
    return members


@cache
def _tree(module: str) -> ast.Module:
    return ast.parse(inspect.getsource(import_module(module)))


def _definition(module: str, name: str) -> Function | ast.ClassDef:
    found = (node for node in ast.walk(_tree(module)) if isinstance(node, Function | ast.ClassDef))
    return next(node for node in found if node.name == name)


def _awaited(name: str, member: Member) -> str:
    if name == "__init__":
        return "the constructor"
    return code(f"await {name}" if isinstance(member.function, ast.AsyncFunctionDef) else name)


def _annotation(node: ast.expr) -> str:
    """`| Any` only lets a call return None while it waits for a commit, which `after_commit` describes."""
    text = node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else ast.unparse(node)
    return re.sub(r"\bLabel\b", "str | int | UUID", text).removesuffix(" | Any").replace("'", '"')


def _type(node: ast.expr | None) -> str:
    """With no bars, which the repository and the site escape differently in a table's code."""
    return " or ".join(map(code, _annotation(node).split(" | "))) if node else ""


def _signature(name: str, function: Function) -> str:
    def parameter(argument: ast.arg, default: ast.expr | None = None, stars: str = "") -> str:
        text = stars + argument.arg + (f": {_annotation(argument.annotation)}" if argument.annotation else "")
        return text + (f" = {ast.unparse(default)}".replace("'", '"') if default else "")

    given = function.args
    positional = [*given.posonlyargs, *given.args]
    defaults = [None] * (len(positional) - len(given.defaults)) + given.defaults
    parts = [parameter(*each) for each in zip(positional, defaults, strict=True)]
    if given.posonlyargs:
        parts.insert(len(given.posonlyargs), "/")
    if given.vararg or given.kwonlyargs:
        parts.append(parameter(given.vararg, stars="*") if given.vararg else "*")
    parts += [parameter(*each) for each in zip(given.kwonlyargs, given.kw_defaults, strict=True)]
    if given.kwarg:
        parts.append(parameter(given.kwarg, stars="**"))
    parts = [part for part in parts if part != "self"]
    start = f"{'async ' if isinstance(function, ast.AsyncFunctionDef) else ''}{name}("
    end = f") -> {_annotation(function.returns)}" if function.returns and function.name != "__init__" else ")"
    if len(line := start + ", ".join(parts) + end) > 88:
        line = "\n".join([start, *(f"    {part}," for part in parts), end])
    return f"```python\n{line}\n```"
