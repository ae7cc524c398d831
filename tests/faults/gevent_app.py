"""Has gevent patch the process when it is imported, so tests name its jobs by their paths."""

import os
import sys

from gevent import monkey

monkey.patch_all(**dict.fromkeys(os.environ.get("NOT_PATCHED", "").split(), False))

LOADED_WITH_THE_PATCH = set(sys.modules)

import socket  # noqa: E402
import time  # noqa: E402

import gevent  # noqa: E402

from support import jobs  # noqa: E402


def is_cooperative():
    if not monkey.is_module_patched("socket"):
        return False
    near, far = socket.socketpair()
    gevent.spawn(far.send, b"x")
    return near.recv(1) == b"x"


def sleep(name):
    with jobs.recorded(name):
        time.sleep(60)


def spin(name):
    with jobs.recorded(name):
        while True:
            pass


def imports_of_a_lookup():
    socket.getaddrinfo("127.0.0.1", 1)
    return sorted(name for name in set(sys.modules) - LOADED_WITH_THE_PATCH if name.startswith("gevent"))
