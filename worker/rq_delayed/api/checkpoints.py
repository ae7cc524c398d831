"""What a long job calls to go on where it left off. Anywhere but in our worker, it runs from the start."""

import json
from typing import Any, Protocol

# A checkpoint passes through Lua, and comes with each claim of its job: see large_values.py.
MAX_BYTES = 32 * 1024

_encode = json.JSONEncoder(allow_nan=False, separators=(",", ":")).encode


class Backend(Protocol):
    """What a job process does for these calls. Values are encoded."""

    def save(self, value: bytes) -> None: ...

    def last(self) -> bytes | None: ...

    def is_draining(self) -> bool: ...


backend: Backend | None = None


def checkpoint(value: Any) -> None:
    """Notes how far the job has come, for its next attempt. Coroutines call it too, with no `await`.

    While the worker drains, this raises `Interrupted`, and the job goes back to its queue at no cost.
    A value that JSON would not bring back equal, or that takes over 32 KiB, is a TypeError or a ValueError.
    It is cheap enough for a tight loop, since the latest value is saved only a few times a second.
    It saves nothing under `rq worker`, or from a subprocess or a thread other than `asyncio.to_thread`'s.
    """
    encoded = _as_json(value)
    if backend:
        backend.save(encoded)


def last_checkpoint(default: Any = None) -> Any:
    """The value of the job's latest `checkpoint`, in this attempt or an earlier one, or `default`."""
    encoded = backend.last() if backend else None
    return json.loads(encoded) if encoded else default


def draining() -> bool:
    """Whether the worker has been told to stop, so that the job has only the grace period left."""
    return backend.is_draining() if backend else False


def _as_json(value: Any) -> bytes:
    if type(value) is int and value.bit_length() < 64:  # most are, and a tight loop should cost little
        return b"%d" % value
    try:
        encoded = _encode(value)
    except TypeError as error:
        raise TypeError(f"a checkpoint must be JSON: {error}") from None
    except (ValueError, RecursionError) as error:
        raise ValueError(f"a checkpoint must be JSON: {error}") from None
    if len(encoded) > MAX_BYTES:
        raise ValueError(
            f"the checkpoint is too large: {len(encoded):,} bytes as JSON, and the limit is {MAX_BYTES:,}. "
            "Keep the data elsewhere, and checkpoint its name"
        )
    if json.loads(encoded) != value:
        raise ValueError(
            f"the checkpoint would come back changed, as {encoded[:100]}: "
            "use lists in place of tuples, and only strings as keys"
        )
    return encoded.encode()
