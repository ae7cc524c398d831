"""Calls the methods of the app's worker that belong to no job, on one object for each registered worker."""

import logging
import signal
import socket
from copy import copy
from dataclasses import dataclass

from rq.exceptions import StopRequested
from rq.worker import WorkerStatus

from rq_delayed.rq_adapter.stand_ins import StandIns

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class MethodCall:
    method: str
    name: str  # the worker's
    is_busy: bool
    horse_pid: int


class RegisteredWorkers:
    def __init__(self, worker: StandIns, pid: int) -> None:
        worker.pid, worker.hostname = pid, socket.gethostname()
        # The first is the very object that the app has built, to which it may have other references.
        self._unused, self._as_built = [worker], copy(worker)
        self._by_name: dict[str, StandIns] = {}

    def call(self, call: MethodCall) -> None:
        if call.name not in self._by_name:
            self._by_name[call.name] = self._unused.pop() if self._unused else copy(self._as_built)
        worker = self._by_name.pop(call.name) if call.method == "teardown" else self._by_name[call.name]
        worker.name, worker._horse_pid = call.name, call.horse_pid
        worker._state = WorkerStatus.BUSY if call.is_busy else WorkerStatus.IDLE
        try:
            getattr(worker, call.method)(*((signal.SIGTERM, None) if call.method == "request_stop" else ()))
        except (StopRequested, SystemExit) as stop:
            if getattr(stop, "code", None):
                raise
            worker._stop_requested = True
        if worker._stop_requested and call.method not in ("request_stop", "teardown"):
            log.info("The worker class's %s stops the worker, by a SIGTERM of its own", call.method)
        worker.stop_if_requested()
