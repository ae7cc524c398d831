"""What a job can ask of the process that runs it."""

from contextvars import ContextVar
from typing import Any

yielded_by_lifespan: ContextVar[Any] = ContextVar("yielded_by_lifespan", default=None)


def lifespan_state() -> Any:
    """Returns what the worker's `--lifespan` yielded, such as an ASGI app's state, or else None."""
    return yielded_by_lifespan.get()
