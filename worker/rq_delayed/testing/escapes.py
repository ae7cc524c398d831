"""A worker takes whatever a job raises for its failure. In a test, some exceptions are meant for the test."""

from collections.abc import Iterator
from contextlib import contextmanager

# Their exceptions end a test: pytest's fail, skip, exit and timeout, SkipTest, and quitting the debugger.
_TEST_TOOLS = {"_pytest", "unittest", "bdb"}


def _is_for_the_test(error: BaseException) -> bool:
    if isinstance(error, BaseExceptionGroup):
        return any(map(_is_for_the_test, error.exceptions))
    packages = {cls.__module__.partition(".")[0] for cls in type(error).__mro__}
    return isinstance(error, KeyboardInterrupt) or bool(packages & _TEST_TOOLS)


class Escapes:
    """Keeps such an exception until its job is recorded."""

    def __init__(self) -> None:
        self._error: BaseException | None = None

    def defer(self, error: BaseException) -> None:
        if self._error is None:
            self._error = error

    def defer_if_for_the_test(self, error: BaseException | None) -> None:
        if error is not None and _is_for_the_test(error):
            self.defer(error)

    @contextmanager
    def watch(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            self.defer_if_for_the_test(error)
            raise

    def take(self) -> BaseException | None:
        error, self._error = self._error, None
        return error
