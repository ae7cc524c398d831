"""The pieces of Markdown that the pages share."""

import json
import re
from collections.abc import Iterable, Sequence

_CODE = re.compile(r"(`[^`]*`)")


class UndescribedError(Exception):
    """Something that users can set, call or read has no description in the code."""


def described(what: str, text: str | None) -> str:
    if not (text and text.strip()):
        raise UndescribedError(f"{what} has no description: write one in the code")
    return text.strip()


def prose(text: str) -> str:
    """Escapes what Markdown would take for emphasis or HTML, outside code."""
    parts = _CODE.split(text)
    parts[::2] = (part.replace("*", r"\*").replace("<", "&lt;") for part in parts[::2])
    return "".join(parts)


def code(value: object) -> str:
    """Text as it is, and any other value as JSON, which is valid YAML too."""
    return f"`{value if value and isinstance(value, str) else json.dumps(value)}`"


def link(text: str, heading: str) -> str:
    """To a heading of the same page, whose anchor is the same in the repository and on the site."""
    anchor = re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
    return f"[{text}](#{anchor})"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Leaves out a column that is empty in every row."""
    columns = [column for column in zip(header, *rows, strict=True) if any(column[1:])]
    lines = [[_cell(text) for text in line] for line in zip(*columns, strict=True)]
    lines.insert(1, ["---"] * len(columns))
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _cell(text: str) -> str:
    return " ".join(text.split()).replace("|", r"\|")
