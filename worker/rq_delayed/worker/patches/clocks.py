"""The clocks that `rq_delayed.testing` replaces, for the length of its block."""

import asyncio
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any

import rq.utils


@contextmanager
def loops_in_real_time() -> Iterator[None]:
    """freezegun stops `time.monotonic`, by which `asyncio.sleep` would never end. It leaves this clock be."""
    loops: Any = asyncio.BaseEventLoop
    their_own, offset = loops.time, time.monotonic() - time.clock_gettime(time.CLOCK_MONOTONIC)
    loops.time = lambda _: time.clock_gettime(time.CLOCK_MONOTONIC) + offset
    try:
        yield
    finally:
        loops.time = their_own


@contextmanager
def rq_going_by(now: Callable[[], datetime]) -> Iterator[None]:
    original = rq.utils.now
    _replace_in_rq(original, now)
    try:
        yield
    finally:
        _replace_in_rq(now, original)


def _replace_in_rq(old: Callable[[], datetime], new: Callable[[], datetime]) -> None:
    """RQ reads the time through one function, which each of its modules has imported by name."""
    for name, module in list(sys.modules.items()):
        if name.startswith("rq.") and vars(module).get("now") is old:
            vars(module)["now"] = new
