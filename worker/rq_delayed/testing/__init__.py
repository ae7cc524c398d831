"""Runs a queue's jobs inside a test, with time that the test moves."""

from rq_delayed.testing.runs import Run, TooManyRunsError
from rq_delayed.testing.workers import AsyncTestWorker, TestWorker

__all__ = ["AsyncTestWorker", "Run", "TestWorker", "TooManyRunsError"]
