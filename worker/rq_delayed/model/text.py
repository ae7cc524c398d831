"""Between Redis's bytes and Python's text."""

from collections.abc import Iterator


def text(stored: bytes) -> str:
    """Reads an id or a name so that it goes back into a script unchanged, whatever its bytes."""
    return stored.decode("utf-8", "surrogateescape")


def raw(name: str) -> bytes:
    """Undoes `text`, for a plain command: redis-py refuses a name that isn't UTF-8."""
    return name.encode(errors="surrogateescape")


def pairs(flat: list[bytes]) -> Iterator[tuple[bytes, bytes]]:
    """A hash as a script returns it."""
    items = iter(flat)
    return zip(items, items, strict=True)
