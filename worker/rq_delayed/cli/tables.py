"""Plain tables for a terminal."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from rq_delayed.logs.setup import printable


def table(heading: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [[name.upper() for name in heading], *([printable(str(cell)) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def fact_lines(facts: Mapping[str, object]) -> Iterator[str]:
    """Leaves out what is None."""
    return (f"{name + ':':<14}{printable(str(value))}" for name, value in facts.items() if value is not None)
