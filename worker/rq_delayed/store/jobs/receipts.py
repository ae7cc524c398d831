"""Names a request, so that Redis can tell when redis-py sends it again: see receipts.lua."""

import os
import time
from collections import deque
from collections.abc import Mapping
from typing import Any

from redis import Redis

from rq_delayed.store.scripts import run_script, script

# A request that was answered this soon has not timed out, so no copy of it is still on its way.
_PROMPT_SECONDS = 0.05
# Each later request takes one of these along for Redis to drop, so a busy producer keeps few receipts there.
_spent: deque[str] = deque(maxlen=1000)


def new_receipt() -> str:
    return os.urandom(12).hex()


def run_once(redis: Redis, name: str, args: Mapping[str, object], *more: Any) -> Any:
    receipt = new_receipt()
    try:
        named = {**args, "receipt": receipt, "spent": _spent.popleft()}
    except IndexError:
        named = {**args, "receipt": receipt}
    began = time.monotonic()
    answer = run_script(redis, name, named, *more)
    if time.monotonic() - began < _PROMPT_SECONDS:
        _spent.append(receipt)
    return answer


def put_once(
    pipeline: Any, name: str, args: Mapping[str, object], *more: Any, receipt: str | None = None
) -> None:
    """Adds the call to a pipeline. All that are sent together take one receipt, however many they are."""
    stack = getattr(pipeline, "command_stack", [])  # redis-py starts another once it has sent this one
    earlier_stack, shared, step = getattr(pipeline, "_rq_delayed_receipt", (None, None, 0))
    if earlier_stack is not stack:
        shared, step = receipt or new_receipt(), 0
    pipeline._rq_delayed_receipt = stack, shared, step + 1
    if hasattr(pipeline, "scripts"):  # redis-py would not load it for a wrapper of a pipeline
        pipeline.scripts.add(script(name, False))
    run_script(pipeline, name, {**args, "receipt": shared, "step": step + 1}, *more)
