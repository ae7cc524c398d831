"""The chart's values. Each is described by the comment above it in values.yaml."""

import json
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path
from typing import Any

import yaml

from reference.markdown import code, described, prose, table

SOURCE = "the chart's values.yaml and values.schema.json"
CHART = Path(__file__).parents[2] / "charts" / "rq-delayed"

INTRODUCTION = """\
# The Helm chart

This page lists the values of the chart in `charts/rq-delayed`, which installs the operator. Usually you
set only `image.repository`: see [Install the operator](../how-to/install.md). Helm refuses a value that is
not listed here."""


def blocks() -> Iterator[str]:
    text = (CHART / "values.yaml").read_text(encoding="utf-8")
    schema = json.loads((CHART / "values.schema.json").read_text(encoding="utf-8"))
    yield INTRODUCTION
    yield table(["Value", "Default", "Description"], rows(text, schema))


def rows(text: str, schema: dict[str, Any]) -> Iterator[list[str]]:
    lines = [line.strip() for line in text.splitlines()]

    def comment_above(key: yaml.Node) -> str:
        above = takewhile(lambda line: line.startswith("#"), reversed(lines[: key.start_mark.line]))
        return " ".join(line.removeprefix("#") for line in reversed(list(above)))

    def walk(prefix: str, node: Any, values: Any, fields: dict[str, Any]) -> Iterator[list[str]]:
        for key, child in node.value:
            name, comment = prefix + key.value, comment_above(key)
            if not comment and "properties" in fields[key.value]:
                yield from walk(f"{name}.", child, values[key.value], fields[key.value]["properties"])
            else:
                yield [code(name), code(values[key.value]), prose(described(name, comment))]
        for key, field in fields.items():
            if key not in values:
                yield [code(prefix + key), "", prose(described(prefix + key, field.get("description")))]

    return walk("", yaml.compose(text), yaml.safe_load(text), schema["properties"])
