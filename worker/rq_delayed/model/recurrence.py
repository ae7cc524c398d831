"""When a schedule is due. Times are milliseconds since the Unix epoch, so that nothing drifts."""

from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from functools import lru_cache
from itertools import product, takewhile
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

from cronsim import CronSim, CronSimError

from rq_delayed.model.cron_text import cronsim_fields

_EPOCH, _MILLISECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(milliseconds=1)
_DAY = timedelta(days=1)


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

    @abstractmethod
    def counts(self, after: int, untils: Sequence[int]) -> list[int]:
        """How many due times lie in (after, until], for each `until`."""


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
        return self.counts(after, [until])[0]

    def counts(self, after: int, untils: Sequence[int]) -> list[int]:
        """By the day, so that neither a long outage nor a frequent schedule costs much."""
        first, last = (moment_of(each).date() for each in (after, max([after, *untils])))
        counts = [0] * len(untils)
        for start, dues in _days(self, first, last):
            past = bisect_right(dues, after - start)
            for place, until in enumerate(untils):
                if until > after:
                    counts[place] += bisect_right(dues, until - start, past) - past
        return counts

    def days(self, first: date, last: date) -> Iterator[tuple[int, Sequence[int]]]:
        """Its local days around those dates, each as a moment and the due times counted from that."""
        begin = datetime.combine(first, time()) - 3 * _DAY
        cron = CronSim(self._text, begin)
        times = _times_of_day(frozenset(cron.hours), frozenset(cron.minutes))
        days, odd = CronSim(f"0 0 {self._text.split(maxsplit=2)[2]}", begin), set[int]()
        for day in takewhile(lambda day: day.date() <= last + _DAY, days):
            if self.zone.utcoffset(day - 3 * _DAY / 24) == self.zone.utcoffset(day + 27 * _DAY / 24):
                yield self._instants(day)[0], times
            else:  # clocks change
                odd.update(due for each in times for due in self._instants(day + each * _MILLISECOND))
        yield 0, sorted(odd)

    def _instants(self, wall: datetime) -> list[int]:
        first, second = (int(wall.replace(tzinfo=self.zone, fold=fold).timestamp()) * 1000 for fold in (0, 1))
        if first > second:  # clocks skip it
            return self._instants(wall + timedelta(minutes=1)) if self._is_time_of_day else []
        return [first] if self._is_time_of_day else [first, second]


@lru_cache(maxsize=256)
def _times_of_day(hours: frozenset[int], minutes: frozenset[int]) -> list[int]:
    return sorted(60_000 * (60 * hour + minute) for hour, minute in product(hours, minutes))


@lru_cache(maxsize=512)
def _days(cron: Cron, first: date, last: date) -> list[tuple[int, Sequence[int]]]:
    return list(cron.days(first, last))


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
