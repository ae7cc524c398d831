"""The Python API for producers."""

from rq_delayed.store.scheduling import PreciseQueue


class DelayedQueue(PreciseQueue):
    """An `rq.Queue` whose `enqueue_in` and `enqueue_at` keep milliseconds.

    A job's `ttl` starts when it is due, not when it is scheduled.
    """
