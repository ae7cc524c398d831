"""What a supervisor and its job processes tell each other, mostly through shared memory.

Flags in shared memory need no thread to deliver them: a job process sees the drain before its very next
claim, and the supervisor sees a deadline pass even if no Python runs in that process. Times are monotonic.
"""

import ctypes
import math
import mmap
import os
import signal
import time
from ctypes import c_bool, c_char, c_double, c_int64
from dataclasses import dataclass
from enum import IntEnum

from rq_delayed.logs.outages import Trouble
from rq_delayed.model.claims import Termination, TerminationKind
from rq_delayed.store.leases.lease import Terms
from rq_delayed.worker.stops import BY_KIND, Stop

# How often each side looks at the shared memory.
POLL_SECONDS = 0.1
# Not SIGALRM, which jobs use and reset themselves. Left at its default, this one does no harm.
STOP_SIGNAL = signal.SIGURG
MOST_PROCESSES = 4096
LIFECYCLE_INDEX = MOST_PROCESSES  # the report after the job processes' is the lifecycle process's
FAILURE_BYTES = 1000

END_OF_GRACE = Termination(TerminationKind.INTERRUPTED, "its worker's grace period ran out")


@dataclass(frozen=True, kw_only=True)
class Assignment:
    """What the supervisor asks of a new job process."""

    lease_id: str
    terms: Terms
    epoch: float  # 0 unless an earlier process has opened the lease
    max_jobs: float
    only_terminated: bool  # it is to record a job that was killed, even if the worker claims no more


class Flags(ctypes.Structure):
    """For all job processes."""

    _fields_ = (
        ("draining", c_bool),  # claim nothing more, and exit when done
        ("interrupting", c_bool),  # the grace period is nearly over
        ("quiet", c_int64),  # if not 0, the number of a request to stop claiming for now
        ("suspects_wait", c_bool),  # set by a job process that met a job which must run alone
        ("active_at", c_double),  # when any process last held a job
        ("next_maintenance", c_double),
        ("next_queue", c_int64),  # for round_robin, which must go on where the last process left off
        ("supervisor_pid", c_int64),
        ("trouble", Trouble),
    )

    def ask_for_drain(self) -> None:
        """From any of the worker's processes."""
        self.draining = True  # at once, so that no further job is claimed
        os.kill(self.supervisor_pid, signal.SIGTERM)


class Phase(IntEnum):
    """How far a job process has come, by its own report. The supervisor adds what only it can know."""

    STARTING = 0
    SERVING = 1  # it has entered its lifespans
    FINISHING = 2  # it is unfit to claim more, and its replacement need not wait for its exit
    # Its last phase, once it runs no more jobs. An exit without one is a crash.
    DONE = 3
    OUT_OF_JOBS = 4  # in a burst, or with no suspect left
    UNFIT = 5  # its lease is gone, or a job in it wouldn't stop
    FAILED = 6  # it could not start


class Report(ctypes.Structure):
    """One job process's account of itself."""

    _fields_ = (
        ("pid", c_int64),
        ("phase", c_int64),
        ("epoch", c_double),  # of Redis's data, when the lease was opened
        ("looped_at", c_double),  # the claim loop's latest iteration
        ("claimed_at", c_double),  # when it sent the latest round trip that has brought a job
        ("running", c_int64),
        ("claimed", c_int64),
        ("deadline", c_double),  # the earliest time at which a running job must be stopped
        ("quiet", c_int64),  # the request that it has obeyed, holding nothing
        # These five are of a job that has a process of its own.
        ("job_pid", c_int64),  # its work horse, if it has one
        ("job_names", c_int64 * 2),  # see stops.py
        ("has_returned", c_bool),  # its function, so only its callbacks and its commit are left
        ("has_job_died", c_bool),  # its work horse has, with the code below
        ("job_exit_code", c_int64),
        ("is_stopping", c_bool),  # a job has been told to unwind
        ("limit_reached_at", c_double),  # when it reached its limit of jobs or of memory
        ("failure", c_char * FAILURE_BYTES),  # why it could not start
        # The supervisor writes these too.
        ("lease_is_gone", c_bool),
        ("may_claim", c_bool),  # the worker class's methods that come before a first job have returned
        ("slots_reserved", c_int64),  # to the jobs of processes that have been replaced
        ("stop_kind", c_char * 16),  # of a stop that is to unwind a job which has its own process
        ("stopped_name", c_int64),
    )

    def fail(self, cause: str) -> None:
        self.failure = cause.encode(errors="backslashreplace")[: FAILURE_BYTES - 1]
        self.phase = Phase.FAILED

    @property
    def pids(self) -> list[int]:
        """Of the job process, and of its work horse if that has a job."""
        return [pid for pid in (self.pid, self.job_pid) if pid]

    def note_job(self, names: tuple[int, int]) -> None:
        self.has_returned = self.is_stopping = False
        self.job_names = names

    def put_stop(self, termination: Termination, name: int) -> None:
        self.stop_kind = termination.kind.encode()
        self.stopped_name = name

    def take_stop(self) -> Stop | None:
        if not (name := self.stopped_name):
            return None
        self.stopped_name = 0
        return Stop(BY_KIND[TerminationKind(self.stop_kind.decode())], name)

    def reset(self) -> None:
        ctypes.memset(ctypes.addressof(self), 0, ctypes.sizeof(self))
        self.deadline, self.looped_at = math.inf, time.monotonic()


class Shared:
    def __init__(self) -> None:
        reports = Report * (MOST_PROCESSES + 1)
        memory = mmap.mmap(-1, ctypes.sizeof(Flags) + ctypes.sizeof(reports))
        self.flags = Flags.from_buffer(memory)
        self.flags.supervisor_pid = os.getpid()
        self.reports = reports.from_buffer(memory, ctypes.sizeof(Flags))
