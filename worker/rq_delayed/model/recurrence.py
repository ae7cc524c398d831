"""When a schedule is due. Times are milliseconds since the Unix epoch, so that nothing drifts."""

from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from itertools import islice, product, takewhile
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

from cronsim import CronSim, CronSimError

from rq_delayed.model.cron_text import cronsim_fields

# Bounds the cost of a look-ahead. It is a day of firings every minute.
MOST_COUNTED = 1440

_EPOCH, _MILLISECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(milliseconds=1)
_DAY = timedelta(days=1)
_FEW = 50  # due times that are quicker to walk than to count by the day


def milliseconds_of(moment: datetime) -> int:
    """Rounded up, so that nothing is early."""
    return -((_EPOCH - moment) // _MILLISECOND)


def moment_of(milliseconds: int) -> datetime:
    return _EPOCH + milliseconds * _MILLISECOND


def moment_or_none(milliseconds: int | None) -> datetime | None:
    return moment_of(milliseconds) if milliseconds else None


def time_text(milliseconds: int, *, with_fraction: bool = False) -> str:
    precision = "milliseconds" if with_fraction or milliseconds % 1000 else "seconds"
    return moment_of(milliseconds).isoformat(timespec=precision).replace("+00:00", "Z")


class Recurrence(ABC):
    rule: str
    """As Redis holds it, for `read_rule`."""
    has_fractions = False
    """Whether a due time can fall between whole seconds."""

    @abstractmethod
    def count(self, after: int, until: int) -> int:
        """How many due times lie in (after, until]."""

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
    def __init__(self, interval: timedelta, start: int = 0) -> None:
        if interval < timedelta(seconds=1):
            raise ValueError("it must be at least 1 second")
        self.interval, self._length = interval, interval // _MILLISECOND
        # Not the start itself: schedules that are due together then have one rule, and share a plan.
        self._phase = start % self._length
        self.rule = f"every {self._length} {self._phase}"
        self.has_fractions = bool(self._length % 1000 or self._phase % 1000)

    def after(self, moment: int) -> int:
        return moment + self._length - (moment - self._phase) % self._length

    def latest(self, after: int, until: int) -> int | None:
        due = self.after(until) - self._length
        return due if due > after else None

    def count(self, after: int, until: int) -> int:
        return max(0, (self.after(until) - self.after(after)) // self._length)

    def counts(self, after: int, untils: Sequence[int]) -> list[int]:
        return [self.count(after, until) for until in untils]


class Cron(Recurrence):
    """cronsim matches wall-clock times only. Which instants those are in a zone is decided here.

    A time of day (neither minute nor hour starts with *) fires once on a day that skips or repeats it.
    Anything else follows the clock: it fires in both passes of a repeated hour, and not in a skipped one.
    """

    def __init__(self, text: str, zone: ZoneInfo) -> None:
        fields = cronsim_fields(text)
        self.text, self.zone = " ".join(text.split()), zone
        self.rule, self._text = f"cron {zone.key} {self.text}", " ".join(fields)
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
        local = datetime.fromtimestamp(moment // 1000, self.zone)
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

    def count(self, after: int, until: int) -> int:
        """By whole days where it can, so a long outage costs little."""
        walked = len(list(islice(takewhile(lambda due: due <= until, self.all_after(after)), _FEW)))
        if walked < _FEW:
            return walked
        first, last = (moment_of(each).astimezone(self.zone).replace(tzinfo=None) for each in (after, until))
        cron = CronSim(self._text, first)
        times = [timedelta(hours=hour, minutes=minute) for hour, minute in product(cron.hours, cron.minutes)]
        days = CronSim(f"0 0 {self._text.split(maxsplit=2)[2]}", first - 2 * _DAY)
        whole_days, others = 0, set[int]()
        for day in takewhile(lambda day: day <= last + _DAY, days):
            offsets = {self.zone.utcoffset(day + hours * _DAY / 24) for hours in (-3, 27)}
            if len(offsets) == 1 and first < day and day + _DAY <= last:
                whole_days += 1
            else:
                others.update(due for time in times for due in self._instants(day + time))
        return whole_days * len(times) + sum(after < due <= until for due in others)

    def _instants(self, wall: datetime) -> list[int]:
        first, second = (int(wall.replace(tzinfo=self.zone, fold=fold).timestamp()) * 1000 for fold in (0, 1))
        if first > second:  # clocks skip it
            return self._instants(wall + timedelta(minutes=1)) if self._is_time_of_day else []
        return [first] if self._is_time_of_day else [first, second]


@lru_cache(maxsize=4096)
def cron_in(text: str, zone: str) -> Cron:
    return Cron(text, zone_named(zone))


def read_rule(rule: str) -> Recurrence:
    """Raises ValueError for one that this machine can't follow, as in a zone that it doesn't know."""
    match rule.split(" ", 2):
        case ["cron", zone, text]:
            return cron_in(text, zone)
        case ["every", length, phase]:
            return Every(int(length) * _MILLISECOND, int(phase))
    raise ValueError(f"its timing, {rule[:100]!r}, is of no known kind")


def zone_named(name: str) -> ZoneInfo:
    with suppress(ZoneInfoNotFoundError, ValueError, OSError):
        return ZoneInfo(name)
    for known in available_timezones():
        if known.lower() == name.lower():
            return ZoneInfo(known)
    raise ValueError(f"timeZone {name[:100]!r} is unknown: use a name like Europe/Berlin")
