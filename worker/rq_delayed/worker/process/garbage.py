"""Frees what jobs leave in reference cycles. Python counts objects to decide when, and not their size."""

import gc
import math
import mmap
import time
from pathlib import Path

GROWTH_BYTES, GROWTH_FACTOR = 16 * 2**20, 1.25
# Reading the size would slow down the shortest jobs, and a process can't grow by much in this time.
CHECK_SECONDS = 0.005
_SIZES = Path("/proc/self/statm")


def _resident_bytes() -> int:
    try:
        with _SIZES.open("rb", buffering=0) as sizes:
            return int(sizes.read(256).split()[1]) * mmap.PAGESIZE
    except OSError:  # not Linux, or out of descriptors
        return 0


class Collector:
    def __init__(self) -> None:
        self._smallest = _resident_bytes() or math.inf  # since the last collection
        self._check_at = 0.0

    def collect_if_grown(self) -> None:
        if (now := time.monotonic()) < self._check_at:
            return
        self._check_at = now + CHECK_SECONDS
        size = _resident_bytes()
        if size > max(self._smallest + GROWTH_BYTES, self._smallest * GROWTH_FACTOR) and gc.isenabled():
            self._smallest = size  # so that other threads don't collect too
            gc.collect()
            size = _resident_bytes()
        self._smallest = min(self._smallest, size or math.inf)
