"""Jobs that are methods."""

import enum
from typing import NamedTuple

from support.journal import Journal


class Report:
    def handle(self, number):
        raise KeyError(number)

    @classmethod
    def build(cls, number):
        raise KeyError(number)

    class Page:
        def handle(self, number):
            raise KeyError(number)


class Watched(Report):
    def __init__(self):
        self.large = "x" * 100_000

    def __setstate__(self, state):
        Journal().write("unpickled", "")


class Rebuilt(Report):
    def __reduce__(self):
        return rebuild, (Watched,)


def rebuild(_):
    return Rebuilt()


class Pair(NamedTuple):
    first: int

    def handle(self): ...


class Color(enum.Enum):
    RED = 1

    def handle(self): ...


class lower:
    def handle(self): ...
