"""Sorts an app's overrides of the methods that RQ's main loop calls: which we call, and which we refuse.

Those that none of these lists name only serve that loop, and ours does their job. Examples are `subscribe`,
`get_heartbeat_ttl`, `_install_signal_handlers`, `request_force_stop` and `_start_scheduler`.
"""

import inspect
from collections.abc import Iterator

from rq.worker import BaseWorker, SimpleWorker

from rq_delayed.errors import SetupError
from rq_delayed.rq_adapter.overrides import is_stock, overridden, stock_classes

_AROUND_ANY_JOB = ("execute_job", "prepare_execution")
# RQ calls the next four lists only for a job that it forks for.
_IN_HORSE = ("main_work_horse", "setup_work_horse_signals")
_BESIDE_HORSE = ("monitor_work_horse", "maintain_heartbeats")
_SIGNALS_HORSE = ("monitor_work_horse", "setup_work_horse_signals")
_REFUSED_WITH_HORSE = {
    "wait_for_horse": "it waits for a job's process itself. Act after `super().execute_job()` instead",
    "kill_horse": "it kills a job and its subprocesses itself. Clean up in the job's stopped callback, "
    "or in its `finally` with --unwind",
}
_REFUSED = {
    "dequeue_job_and_maintain_ttl": "it claims jobs inside Redis. Move code for each job to execute_job, "
    "periodic code to heartbeat, and limits to the queue's own",
    "reorder_queues": "it claims jobs inside Redis. Use --dequeue-strategy",
    "check_for_suspension": "it checks for a suspension inside Redis. Use `rq suspend`, or pause the queue",
    "handle_payload": "it reads RQ's commands in a process that runs none of the app's code. "
    "Listen for your own on a thread that register_birth starts",
    "request_stop_execution": "it stops jobs itself. Use the job's stopped callback",
}
# Each method that the lifecycle process calls, and the overrides that this call reaches.
_LIFECYCLE = {
    "register_birth": ("register_birth",),
    "run_maintenance_tasks": ("run_maintenance_tasks",),
    "heartbeat": ("heartbeat",),
    "request_stop": ("request_stop", "handle_warm_shutdown_request"),
    "teardown": ("teardown", "register_death"),
}
# RQ's own must never run: they would fork, register a second worker, or put a job in reach of RQ's cleanup.
_MUST_REACH_OURS = ("fork_work_horse", "prepare_execution")
_REPLACED = (
    *(*_MUST_REACH_OURS, *_BESIDE_HORSE, *_LIFECYCLE["request_stop"], *_LIFECYCLE["teardown"]),
    *("bootstrap", "register_birth", "setup_work_horse_signals"),
)
_ALL = (
    *(*_AROUND_ANY_JOB, *_IN_HORSE, *_REPLACED, *_LIFECYCLE, "handle_work_horse_killed"),
    *(*_REFUSED, *_REFUSED_WITH_HORSE),
)
_NEEDS_REAL_CHILD = frozenset({"wait4", "waitpid", "UnixSignalDeathPenalty"})


def _definitions(cls: type, name: str) -> Iterator[tuple[type, frozenset[str]]]:
    """Each class that has the app's code for a method, and the names that this code uses."""
    for owner in cls.__mro__:
        if name in vars(owner):
            if is_stock(method := vars(owner)[name]):
                return
            yield owner, frozenset(_names_in(inspect.unwrap(method), depth=3))


def _names_in(function: object, depth: int) -> Iterator[str]:
    """With those of the functions that it closes over, as a decorator's wrapper does."""
    if inspect.isfunction(function):
        yield from function.__code__.co_names
        for inner in inspect.getclosurevars(function).nonlocals.values() if depth else ():
            yield from _names_in(inner, depth - 1)


class LoopMethods:
    def __init__(self, cls: type[BaseWorker]) -> None:
        self._class = cls
        performs_itself = any(
            "perform_job" in names and not names & {"execute_job", "fork_work_horse"}
            for _, names in _definitions(cls, "execute_job")
        )
        self.forks = not (performs_itself or issubclass(cls, SimpleWorker))  # under RQ
        for_horse = ("fork_work_horse", *_IN_HORSE, *_BESIDE_HORSE) if self.forks else ()
        self.around_job = overridden(cls, (*_AROUND_ANY_JOB, *for_horse))
        self.has_own_horse = any(name in self.around_job for name in _IN_HORSE)
        self.has_monitor = any(name in self.around_job for name in _BESIDE_HORSE)
        self.lifecycle = [method for method, reached in _LIFECYCLE.items() if overridden(cls, reached)]
        self.has_bootstrap = bool(overridden(cls, ["bootstrap"]))
        self.are_called = bool(self.around_job or self.lifecycle or self.has_bootstrap)

    def check(self, built: BaseWorker | None, *, has_process_per_job: bool) -> None:
        """Raises `SetupError` with all that can't work. `built` is the object of the app's own command."""
        problems = [*self._never_called(built), *self._out_of_our_reach()]
        if not has_process_per_job:
            problems += [
                f"{name} signals a job's process, which other jobs would share: give --max-jobs-per-process 1"
                for name in _SIGNALS_HORSE
                if name in self.around_job
            ]
        if problems:
            raise SetupError(
                f"the worker class {self._class.__name__} can't be used. Its {'. Its '.join(problems)}. "
                "To do without a method, give a subclass RQ's own, as in `NAME = rq.Worker.NAME`"
            )

    def _never_called(self, built: BaseWorker | None) -> Iterator[str]:
        reasons = _REFUSED | (_REFUSED_WITH_HORSE if self.forks else {})
        for name in overridden(self._class, list(reasons)):
            yield f"{name} would never be called by rq-delayed, as {reasons[name]}"
        if not built and overridden(self._class, ["work"]):
            yield "work is called only by a command: give one, such as --app 'rq worker --worker-class ...'"
        for name in sorted(vars(built).keys() & _ALL) if built else ():
            yield f"{name} is set on the worker object: override it in a subclass instead"

    def _out_of_our_reach(self) -> Iterator[str]:
        called = ("bootstrap", "register_birth", *_LIFECYCLE["request_stop"], *_LIFECYCLE["teardown"])
        for name in (*called, *(name for name in self.around_job if name in _REPLACED)):
            for owner, names in _definitions(self._class, name):
                if owner in stock_classes(self._class):
                    yield f"{name} is patched on RQ's own class: override it in a subclass instead"
                elif "super" not in names and (name in names or name in _MUST_REACH_OURS):
                    yield f"{name} must call `super().{name}()`, where rq-delayed takes RQ's place"
                elif name == "monitor_work_horse" and names & _NEEDS_REAL_CHILD:
                    yield f"{name} runs on a thread, so it must wait by `self.wait_for_horse()`"
