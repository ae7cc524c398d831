"""When a schedule is due. Times are milliseconds since the Unix epoch, so that nothing drifts."""

from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from itertools import islice, takewhile
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from rq_delayed.timer.schedules.cron_text import cronsim_fields

# Bounds the cost of a look-ahead. It is a day of firings every minute.
MOST_COUNTED = 1440


class Recurrence(ABC):
    @abstractmethod
    def after(self, moment: int) -> int:
        """The first due time that is later than `moment`."""

    def all_after(self, moment: int) -> Iterator[int]:
        while True:
            yield (moment := self.after(moment))

    def latest(self, after: int, until: int) -> int | None:
        """The last due time in (after, until]. Looks back in growing steps, so a long outage costs little."""
        span = 1000
        while True:
            start = max(after, until - span)
            found = max(takewhile(lambda due: due <= until, self.all_after(start)), default=None)
            if found is not None or start == after:
                return found
            span *= 4

    def counts(self, after: int, untils: Sequence[int]) -> list[int]:
        """How many due times lie in (after, until], for each `until`."""
        last = max(untils, default=after)
        dues = list(islice(takewhile(lambda due: due <= last, self.all_after(after)), MOST_COUNTED))
        return [bisect_right(dues, until) for until in untils]


class Every(Recurrence):
    def __init__(self, interval: timedelta) -> None:
        if interval < timedelta(seconds=1):
            raise ValueError("it must be at least 1 second")
        self._interval = interval // timedelta(milliseconds=1)

    def after(self, moment: int) -> int:
        return (moment // self._interval + 1) * self._interval

    def counts(self, after: int, untils: Sequence[int]) -> list[int]:
        return [max(0, until // self._interval - after // self._interval) for until in untils]


class Cron(Recurrence):
    """cronsim matches wall-clock times only. Which instants those are in a zone is decided here.

    A time of day (neither minute nor hour starts with *) fires once on a day that skips or repeats it.
    Anything else follows the clock: it fires in both passes of a repeated hour, and not in a skipped one.
    """

    def __init__(self, text: str, zone: ZoneInfo) -> None:
        fields = cronsim_fields(text)
        self._text, self._zone = " ".join(fields), zone
        self._is_time_of_day = not (fields[0].startswith("*") or fields[1].startswith("*"))
        now = datetime.now(UTC)
        try:
            CronSim(" ".join([*fields[:3], "*", fields[4]]), now)
            CronSim(f"* * * {fields[3]} *", now)
        except CronSimError as error:
            raise ValueError(f"{text!r} has a {str(error).lower()}") from error
        try:  # each field is good by itself
            self.after(int(now.timestamp() * 1000))
        except CronSimError as error:
            raise ValueError(f"{text!r} names a date that never comes") from error

    def after(self, moment: int) -> int:
        local = datetime.fromtimestamp(moment // 1000, self._zone)
        # Inside a repeated hour, earlier wall-clock times may still lie ahead.
        repeated = timedelta(seconds=local.replace(fold=1).timestamp() - local.replace(fold=0).timestamp())
        ahead: list[int] = []
        for wall in CronSim(self._text, local.replace(tzinfo=None, fold=0) - repeated):
            instants = self._instants(wall)
            ahead += (instant for instant in instants if instant > moment)
            if (instants and instants[0] > moment) or wall.year > local.year + 50:
                break
        if not ahead:
            raise ValueError(f"{self._text!r} names a date that never comes")
        return min(ahead)

    def _instants(self, wall: datetime) -> list[int]:
        first, second = (
            int(wall.replace(tzinfo=self._zone, fold=fold).timestamp()) * 1000 for fold in (0, 1)
        )
        if first > second:  # clocks skip it
            return self._instants(wall + timedelta(minutes=1)) if self._is_time_of_day else []
        return [first] if self._is_time_of_day else [first, second]
