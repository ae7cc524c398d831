"""The memory that a supervisor shares with its job processes.

Flags in shared memory need no thread to deliver them: a job process sees the drain before its very next
claim, and the supervisor sees a deadline pass even if no Python runs in that process. Times are monotonic.
"""

import ctypes
import mmap
from collections.abc import Sequence
from ctypes import c_bool, c_double, c_int64

from rq_delayed.outages import Trouble

# How often each side looks at the board.
POLL_SECONDS = 0.1


class Notices(ctypes.Structure):
    """For all job processes."""

    _fields_ = (
        ("draining", c_bool),  # claim nothing more, and exit when done
        ("interrupting", c_bool),  # the grace period is nearly over
        ("quiet", c_int64),  # if not 0, the number of a request to stop claiming for now
        ("shutdown_asked", c_bool),  # set by a job process that got RQ's shutdown command
        ("solo_wanted", c_bool),  # set by a job process that met a job which must run alone
        ("active_at", c_double),  # when any process last held a job
        ("next_maintenance", c_double),
        ("trouble", Trouble),
    )


class Cell(ctypes.Structure):
    """One job process's state."""

    _fields_ = (
        ("pid", c_int64),
        ("epoch", c_double),  # of Redis's data; 0 until the lease is open
        ("pulse", c_double),  # the claim loop's latest turn
        ("running", c_int64),
        ("claimed", c_int64),
        ("deadline", c_double),  # the earliest time at which a running job must be stopped
        ("quiet", c_int64),  # the request that it has obeyed, holding nothing
        ("spoiled", c_bool),  # it claims no more, and a replacement need not wait for its exit
        ("ran_out", c_bool),  # in a burst: it found the queues empty
        ("clean_exit", c_bool),
    )

    def clear(self) -> None:
        ctypes.memset(ctypes.addressof(self), 0, ctypes.sizeof(self))
        self.deadline = float("inf")


class Board:
    def __init__(self, cells: int) -> None:
        first, size = ctypes.sizeof(Notices), ctypes.sizeof(Cell)
        memory = mmap.mmap(-1, first + cells * size)
        self.notices = Notices.from_buffer(memory)
        self.cells: Sequence[Cell] = [Cell.from_buffer(memory, first + i * size) for i in range(cells)]
