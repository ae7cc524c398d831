"""Catches an app's call of `work()`. RQ's methods are replaced only until then."""

import inspect
import os
import threading
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, NoReturn

from rq import Queue
from rq.worker import BaseWorker
from rq.worker_pool import WorkerPool


@dataclass(frozen=True, kw_only=True)
class WorkCall:
    worker: BaseWorker
    arguments: Mapping[str, Any]  # of `work()`, by name, without those that were left out
    pool_size: int | None  # if a `WorkerPool` made the call


class Interception:
    """`on_work` gets the call. `refuse` gets the reason why a command can't be hosted, in any process."""

    def __init__(self, on_work: Callable[[WorkCall], NoReturn], refuse: Callable[[str], NoReturn]) -> None:
        self._on_work, self._refuse = on_work, refuse
        self._pid = os.getpid()
        self._pool_size: int | None = None
        self._signature = inspect.signature(BaseWorker.work)
        self._restore = ExitStack()
        self._is_over = False

    def begin(self) -> None:
        self._replace(BaseWorker, "work", self._work)
        self._replace(WorkerPool, "start_worker", self._start_pool)
        # Each of these would leave a stock worker running jobs, with no lease and no drain.
        self._replace(BaseWorker, "register_birth", self._own_loop)
        self._replace(Queue, "dequeue_any", self._own_loop)
        for name in ("execv", "execve"):  # the rest of their family calls these
            self._replace(os, name, self._exec)

    def _replace(self, owner: object, name: str, stand_in: Callable[..., Any]) -> None:
        original = vars(owner)[name]
        is_classmethod = isinstance(original, classmethod)
        function = original.__func__ if is_classmethod else original

        def replacement(*args: Any, **kwargs: Any) -> Any:
            # The app may have wrapped this, or kept it, and then a job can still reach it.
            is_for_us = not self._is_over and (owner is not os or os.getpid() == self._pid)
            return (stand_in if is_for_us else function)(*args, **kwargs)

        installed = classmethod(replacement) if is_classmethod else replacement

        def restore() -> None:
            if vars(owner)[name] is installed:
                setattr(owner, name, original)

        setattr(owner, name, installed)
        self._restore.callback(restore)

    def _work(self, *args: Any, **kwargs: Any) -> NoReturn:
        if os.getpid() != self._pid:
            self._refuse("calls work() in a process of its own: call it directly, and set --processes")
        if threading.current_thread() is not threading.main_thread():
            self._refuse("calls work() on a thread: call it on the main one, and set --concurrency")
        arguments = self._signature.bind(*args, **kwargs).arguments
        self._is_over = True
        self._restore.close()
        self._on_work(WorkCall(worker=arguments.pop("self"), arguments=arguments, pool_size=self._pool_size))

    def _start_pool(self, pool: Any, count: int | None = None, burst: bool = True, **options: Any) -> None:
        """Runs here what the pool would run in each of its processes, which ends in `work()`."""
        self._pool_size = pool.num_workers
        pool.get_worker_process(pool.name, burst=burst, **options).run()

    def _own_loop(self, *args: object, **kwargs: object) -> NoReturn:
        self._refuse(
            "takes jobs in a loop of its own: its worker must reach RQ's work(), as by super().work()"
        )

    def _exec(self, *args: object, **kwargs: object) -> NoReturn:
        self._refuse("starts another program in its place: put it before `rq-delayed`, and the rest in --app")
