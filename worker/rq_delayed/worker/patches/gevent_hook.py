"""Lets an app call gevent's `monkey.patch_all()`, which changes threads, locks and sockets under us.

If it does so while it loads, our threads become greenlets too, but for those that stop jobs. If a job does,
the process ends after it: the claim loop waits on real locks, which would keep greenlets from running.
"""

import _thread
import importlib
import logging
import os
import sys
from _thread import get_ident  # the real one
from collections.abc import Callable

from rq_delayed.worker import greenlets

log = logging.getLogger(__name__)


class GeventHook:
    """Allows or refuses each of gevent's patches. Make it before the app is imported."""

    end_process: Callable[[], None] | None = None  # set by a job process once it takes jobs

    def __init__(self, *, concurrency: int) -> None:
        self._concurrency, self._main_thread, self._loader = concurrency, get_ident(), os.getpid()
        self._has_warned = False
        sys.meta_path.insert(0, self)

    def find_spec(self, name: str, *_: object) -> None:
        """As an import hook it finds nothing. It only spares apps without gevent the import."""
        if name == "gevent.monkey":
            importlib.import_module("gevent.events").subscribers.append(self._on_event)

    def _on_event(self, event: object) -> None:
        if os.getpgrp() != os.getpid():  # not one of our processes, but one that the app has forked
            return
        if greenlets.is_patched():
            self._keep_import_locks()
        elif type(event).__name__ in ("GeventWillPatchAllEvent", "GeventWillPatchModuleEvent"):
            self._allow_or_refuse()

    def _allow_or_refuse(self) -> None:
        is_entering_lifespan = os.getpid() != self._loader and not GeventHook.end_process
        if self._concurrency == 1 and get_ident() == self._main_thread and not is_entering_lifespan:
            greenlets.note_patched()
            # A connection's first lookup would import these, under a patched lock that fails between threads.
            for name in ("gevent.threadpool", "gevent.resolver.thread"):
                importlib.import_module(name)
            if GeventHook.end_process:
                GeventHook.end_process()
            return
        if not self._has_warned:
            self._has_warned = True
            log.warning(
                "gevent's monkey patches are left out, so greenlets won't take turns in the standard "
                "library's calls. To have them, --preload the module that patches, and use --concurrency 1 "
                "with --processes: they would break the threads that jobs run on"
            )
        raise sys.modules["gevent.events"].DoNotPatch

    def _keep_import_locks(self) -> None:
        """Imports hold them by the thread's id, which changes. gevent fixes that only for a lone thread."""
        for reference in list(sys.modules["importlib._bootstrap"]._module_locks.values()):
            if (lock := reference()) and lock.owner == self._main_thread:
                lock.owner = _thread.get_ident()
