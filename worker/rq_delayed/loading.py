"""Names the setting at fault when the user's code can't be loaded."""

import logging
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from rq_delayed.errors import SetupError

log = logging.getLogger(__name__)


@contextmanager
def blame(setting: str, value: str | None) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        log.debug("Can't load %s %s", setting, value, exc_info=True)
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.name == "<module>"]
        place = f" ({frames[-1].filename}, line {frames[-1].lineno})" if frames else ""
        raise SetupError(f"can't load {setting} {value}: {type(error).__name__}: {error}{place}") from error
