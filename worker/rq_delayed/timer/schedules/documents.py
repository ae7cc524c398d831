"""Turns a schedules file into data, and keeps what people wrote."""

import json
import re
from collections.abc import Hashable
from typing import Any

import yaml


class Ambiguous(str):
    """Unquoted text, such as `no` or `010`, that one YAML reader takes for text and another for a value."""


class Doubtful(str):
    """Unquoted text, such as `1e5` or `y`, that is text to us and a value to kubectl."""


def read_documents(content: bytes, *, is_named_json: bool) -> tuple[list[Any], str | None]:
    """Returns the documents and a warning. Raises ValueError with a message for the user.

    PyYAML misreads some JSON, so it gets only what isn't JSON.
    """
    try:
        return [json.loads(content, object_pairs_hook=_without_repeats, parse_constant=Ambiguous)], None
    except UnicodeDecodeError as error:
        raise ValueError(f"it is not UTF-8 text: {error}") from error
    except json.JSONDecodeError as error:
        fault = f"line {error.lineno}, column {error.colno}: {error.msg}" if is_named_json else None
    try:
        documents = list(yaml.load_all(content, _LooseJsonLoader if is_named_json else _Loader))
    except yaml.YAMLError as error:
        raise ValueError(f"it is not JSON: {fault}" if fault else _explain(error)) from error
    return documents, fault and f"it is read as YAML, because it is not JSON: {fault}"


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping: dict[str, Any] = {}
    for key, value in pairs:
        if key in mapping:
            raise ValueError(f"{key!r} is given twice")
        mapping[key] = value
    return mapping


def _explain(error: yaml.YAMLError) -> str:
    if not (isinstance(error, yaml.MarkedYAMLError) and (mark := error.problem_mark)):
        return f"it is not UTF-8 text: {str(error).splitlines()[0]}"
    before = (mark.buffer or "")[: mark.pointer + 1].rpartition("\n")[2]
    if re.search(r"cron:\s*[*@?][^,]*$", before):
        return f"line {mark.line + 1}: put the cron text in quotes, because YAML reserves a leading *, @ or ?"
    lines = (mark.buffer or "").split("\n")
    for number in range(max(0, mark.line - 1), min(mark.line + 1, len(lines))):  # it may show a line late
        if re.search(r"(^ *|:|^ *-)\xa0", lines[number]):
            return f"line {number + 1}: it has a no-break space, as text from a web page may: type a space"
    if before.endswith("\t"):
        return f"line {mark.line + 1}: YAML allows no tab here: use spaces"
    return f"line {mark.line + 1}: {error.problem}"


_VALUE_TO_KUBECTL = re.compile(r"[yYnN]|[-+]?(0o[0-7]+|(\.\d+|\d+\.?\d*)([eE][-+]?\d+)?)")


class _Loader(yaml.SafeLoader):
    """A date stays text, and nothing is guessed or silently overwritten."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(
                        problem=f"{key.value!r} is given twice", problem_mark=key.start_mark
                    )
                seen.add(key.value)
        return super().construct_mapping(node, deep)

    def construct_text(self, node: yaml.ScalarNode) -> str:
        # JSON escapes an emoji as two halves, which PyYAML leaves apart.
        halves = self.construct_scalar(node).encode("utf-16", "surrogatepass")
        text = halves.decode("utf-16", "surrogatepass")
        return Doubtful(text) if not node.style and _VALUE_TO_KUBECTL.fullmatch(text) else text

    def construct_as_in_json(self, node: yaml.ScalarNode) -> object:
        try:
            return json.loads(node.value.lower())
        except ValueError:
            return Ambiguous(node.value)


for _tag in ("bool", "int", "float"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", _Loader.construct_as_in_json)
for _tag in ("str", "timestamp", "value"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", _Loader.construct_text)


class _LooseJsonLoader(_Loader):
    """For a .json file with a trailing comma or the like, whose numbers are still JSON's."""


_LooseJsonLoader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"-?\d+(\.\d+)?[eE][-+]?\d+$"), list("-0123456789")
)
