"""Plain tables for a terminal."""

import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence

from rq_delayed.logs.setup import printable


def table(heading: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [[name.upper() for name in heading], *([printable(str(cell)) for cell in row] for row in rows)]
    widths = [max(map(_width, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(_padded, line, widths)).rstrip() for line in lines)


def _padded(cell: str, width: int) -> str:
    return cell + " " * (width - _width(cell))


def _width(cell: str) -> int:
    """In a terminal, a Chinese character takes two columns, and an accent or a joiner none."""
    if cell.isascii():
        return len(cell)
    visible = (each for each in cell if unicodedata.category(each) not in ("Mn", "Me", "Cf"))
    return sum(2 if unicodedata.east_asian_width(each) in ("W", "F") else 1 for each in visible)


def fact_lines(facts: Mapping[str, object]) -> Iterator[str]:
    """Leaves out what is None."""
    return (f"{name + ':':<14}{printable(str(value))}" for name, value in facts.items() if value is not None)
