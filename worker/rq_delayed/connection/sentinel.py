"""Follows the master that the Sentinels name.

In a planned failover the old master takes writes for ten seconds more, and then loses them. Nothing fails
meanwhile, so redis-py, which asks only when it connects, would stay. We keep asking, on a thread, and cut
every connection that leads elsewhere.

Asking is sooner and surer than a subscription to `+switch-master`: the Sentinel that leads a failover
announces it only once every replica has been moved, and a subscriber misses it while it reconnects.
"""

import os
import threading
from typing import Any
from weakref import WeakKeyDictionary

from redis import ConnectionError, Redis
from redis.backoff import NoBackoff
from redis.retry import Retry
from redis.sentinel import MasterNotFoundError, Sentinel, SentinelConnectionPool, SentinelManagedConnection

from rq_delayed.connection.sockets import Address, PatientSocket
from rq_delayed.store.errors import explain_refusals

ASK_EVERY_SECONDS = 0.25
# A Sentinel that is down must not use up a lease before the next is asked.
ASKING = {"socket_timeout": 1, "socket_connect_timeout": 1, "retry": Retry(NoBackoff(), 0)}


class MasterWatch:
    """One thread and one connection for all of a process's clients, started when the first connects."""

    def __init__(self, manager: Sentinel, name: str) -> None:
        self._manager, self._name = manager, name
        self._sentinels: list[Redis] = list(manager.sentinels)
        self.hosts = [_address_of(sentinel)[0] for sentinel in self._sentinels]
        for sentinel in self._sentinels:
            sentinel.connection_pool.connection_kwargs.update(ASKING)
            explain_refusals(sentinel.connection_pool)
        self._reset()
        # A child would inherit any lock that the thread holds, so the thread stops for each fork.
        os.register_at_fork(before=self._pause, after_in_parent=self._resume, after_in_child=self._reset)

    def attach(self, pool: SentinelConnectionPool) -> None:
        """The pool's connections must make `PatientSocket`s already."""
        watch = self

        class WatchedConnection(pool.connection_class):  # type: ignore[misc,name-defined]
            def _connect(self) -> PatientSocket:
                self.host, self.port = address = self.connection_pool.get_master_address()
                opened: PatientSocket = super()._connect()
                with watch._sockets_lock:
                    watch._sockets[opened] = address
                return opened

            def read_response(self, *args: Any, **options: Any) -> Any:
                # Skips Sentinel's own method, which only drops a former master, as we do. In older versions
                # of redis-py it can't subscribe, and leaves an interrupted call's reply to the next call.
                return super(SentinelManagedConnection, self).read_response(*args, **options)  # type: ignore[misc]

        pool.connection_class = WatchedConnection
        pool.proxy.sentinel_manager = self

    def discover_master(self, name: str) -> Address:
        """The latest answer. redis-py calls this in place of `Sentinel.discover_master`."""
        with self._thread_lock:
            if not self._thread:
                self._start()
        self._asked.wait()
        if master := self._master:
            return master
        raise MasterNotFoundError(f"No master found for {name!r}: {self._problems}")

    def _reset(self) -> None:
        self._thread: threading.Thread | None = None
        self._thread_lock, self._sockets_lock = threading.Lock(), threading.Lock()
        self._stopping, self._asked = threading.Event(), threading.Event()
        self._sockets: WeakKeyDictionary[PatientSocket, Address] = WeakKeyDictionary()
        self._master: Address | None = None
        self._problems = ""

    def _start(self) -> None:
        thread = threading.Thread(target=self._keep_asking, name="sentinel", daemon=True)
        try:
            thread.start()
        except RuntimeError as error:  # no thread is to be had; the next connection tries again
            raise ConnectionError(f"can't watch the Sentinels: {error}") from error
        self._thread = thread

    def _pause(self) -> None:
        self._thread_lock.acquire()
        if self._thread:
            self._stopping.set()
            self._thread.join()
            self._stopping.clear()

    def _resume(self) -> None:
        try:
            if self._thread:
                self._thread = None
                self._start()
        finally:
            self._thread_lock.release()

    def _keep_asking(self) -> None:
        while True:
            self._ask_in_turn()
            # While no Sentinel names a master, the connections that we have are the best guess.
            if self._master:
                self._cut_connections_to_others()
            if self._stopping.wait(ASK_EVERY_SECONDS):
                return

    def _ask_in_turn(self) -> None:
        """Stays with one Sentinel while it answers, since two can disagree for a moment."""
        problems = []
        for sentinel in list(self._sentinels):
            if self._stopping.is_set():
                return
            try:
                self._master = self._ask(sentinel)
                break
            except Exception as error:  # of any kind: every new connection depends on this thread
                host, port = _address_of(sentinel)
                problems.append(f"Sentinel {host}:{port}: {type(error).__name__}: {error}")
                sentinel.connection_pool.disconnect()
                self._sentinels.append(self._sentinels.pop(0))
        else:
            self._problems, self._master = "; ".join(problems), None
        self._asked.set()

    def _ask(self, sentinel: Redis) -> Address:
        state: Any = sentinel.execute_command("SENTINEL MASTER", self._name)
        listed = host, port = state["ip"], state["port"]
        if "failover_in_progress" in state["flags"]:  # the old master is listed until it is over
            host, port = sentinel.execute_command("SENTINEL GET-MASTER-ADDR-BY-NAME", self._name)
            host = host.decode() if isinstance(host, bytes) else host
        if (host, port) == listed and not self._manager.check_master_state(state, self._name):
            raise MasterNotFoundError("it can't reach the master, or knows too few other Sentinels")
        return getattr(self._manager, "_force_master_ip", None) or host, port  # redis-py 5 has none

    def _cut_connections_to_others(self) -> None:
        with self._sockets_lock:
            for opened, address in list(self._sockets.items()):
                if address != self._master:
                    opened.cut()
                    del self._sockets[opened]


def _address_of(sentinel: Redis) -> Address:
    options = sentinel.connection_pool.connection_kwargs
    return options["host"], options["port"]
