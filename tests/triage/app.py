"""Jobs that fail in several ways, and one that must never be unpickled by whoever looks at it."""

import os
from pathlib import Path

from support.journal import Journal

MARKUP = "<img src=x onerror=alert(1)>\x1b[31m\u202e\"'&"


def charge(order, **options):
    if not Journal().is_open("mended"):
        raise KeyError(f"no price for order {order}")


def price_basket(item):
    raise KeyError(item)


def ship(order):
    if order % 2:
        raise TimeoutError(f"courier 10.0.0.{order} is slow")
    raise ValueError(f"bad address {order}")


def call(message):
    raise ConnectionError(message)


def log_in(message):
    raise InvalidToken(message)


class InvalidToken(Exception):
    pass


def shout():
    raise ValueError(f"{MARKUP}\nsecond line </pre><script>alert(2)</script>")


class Trap:
    """Loading it leaves a file that names the process."""

    def __init__(self, folder):
        self.folder = str(folder)

    def __reduce__(self):
        return spring, (self.folder,)


def spring(folder):
    (Path(folder) / f"sprung-{os.getpid()}").touch()
    return Trap(folder)
