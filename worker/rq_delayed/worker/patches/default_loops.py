"""Gives a plain job the event loop that `asyncio.get_event_loop()` makes for it under `rq worker`."""

import asyncio
import sys

from rq_delayed.model.attempts import current_attempt


def make_on_demand() -> None:
    """Python makes one only on the main thread, and not once an earlier job has called `asyncio.run`.

    A loop for each thread in advance would take three descriptors each.
    """
    if sys.version_info >= (3, 14):  # it makes none, under RQ either
        return
    policy = asyncio.get_event_loop_policy()
    get_current = policy.get_event_loop

    def get_event_loop() -> asyncio.AbstractEventLoop:
        if not current_attempt.get():
            return get_current()
        try:
            if not (loop := get_current()).is_closed():
                return loop
        except RuntimeError:
            pass
        policy.set_event_loop(loop := policy.new_event_loop())
        return loop

    policy.get_event_loop = get_event_loop  # type: ignore[method-assign]
