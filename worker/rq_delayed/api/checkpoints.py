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
    """Saves how far the running job has come, so that its next attempt can resume there.

    While the worker shuts down, this raises `Interrupted`, and the job goes back to its queue without using
    up a retry. It is cheap enough for a tight loop, since the latest value is saved only a few times a
    second. Coroutines call it with no `await`. It saves nothing under `rq worker`, or from a subprocess or a
    thread other than that of `asyncio.to_thread`.

    The value must come back equal from JSON, and take at most 32 KiB. Otherwise this raises `TypeError` or
    `ValueError`.
    """
    encoded = _as_json(value)
    if backend:
        backend.save(encoded)


def last_checkpoint(default: Any = None) -> Any:
    """Returns the value of the job's latest `checkpoint`, from any attempt, or `default` if it has none."""
    encoded = backend.last() if backend else None
    return json.loads(encoded) if encoded else default


def draining() -> bool:
    """Returns whether the worker has been told to shut down, so that only the grace period is left."""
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
