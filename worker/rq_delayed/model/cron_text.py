"""Cron text as people bring it from a crontab, a CronJob or `rq cron`, rewritten for cronsim."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

NICKNAMES = {
    "@HOURLY": "0 * * * *",
    "@DAILY": "0 0 * * *",
    "@MIDNIGHT": "0 0 * * *",
    "@WEEKLY": "0 0 * * 0",
    "@MONTHLY": "0 0 1 * *",
    "@YEARLY": "0 0 1 1 *",
    "@ANNUALLY": "0 0 1 1 *",
}
_TERM = re.compile(r"(?P<first>\w+)(?:-(?P<last>\w+))?(?:/(?P<step>0*[1-9]\d*)|(?P<nth>#\d))?", re.ASCII)


@dataclass(frozen=True)
class _Field:
    name: str
    values: range
    words: Sequence[str] = ()

    def number(self, text: str | None) -> int | None:
        """None for anything else, which cronsim then judges."""
        if text in self.words:
            return self.values[self.words.index(text)]
        number = int(text) if text and text.isdigit() and len(text) < 10 else None
        return number if number in self.values or (self is _WEEKDAY and number == 7) else None


_DAY = _Field("day", range(1, 32))
_MONTH = _Field("month", range(1, 13), "JAN FEB MAR APR MAY JUN JUL AUG SEP OCT NOV DEC".split())  # noqa: SIM905
_WEEKDAY = _Field("weekday", range(7), ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"))  # 7 is Sunday too
_FIELDS = (_Field("minute", range(60)), _Field("hour", range(24)), _DAY, _MONTH, _WEEKDAY)


def cronsim_fields(text: str) -> list[str]:
    """Rewrites only what cronsim would refuse. Raises ValueError with a message for the user."""
    return [
        ",".join(_rewrite(field, term) for term in terms.split(","))
        for field, terms in zip(_FIELDS, _split(text), strict=True)
    ]


def differences_from_rq_cron(text: str) -> Iterator[str]:
    """Where cronsim, which follows Vixie cron, and RQ's croniter give one text two meanings."""
    fields = _split(text)
    days = fields[2], fields[4]
    if "*" not in days and any(each.startswith("*") for each in days):
        yield (
            f"it fires only on days that match both {days[0]} and {days[1]}, because one starts with *, "
            "where `rq cron` fires on those that match either"
        )
    for field, terms in zip(_FIELDS, fields, strict=True):
        for term in filter(None, map(_TERM.fullmatch, terms.split(","))):
            first, last, step = field.number(term["first"]), field.number(term["last"]), term["step"]
            if first is None:
                continue
            if field is _WEEKDAY and step and not term["last"]:
                ours = {day % 7 for day in range(first, 8, int(step))}
                theirs = set(range(first % 7, 7, int(step)))
                if ours != theirs:
                    yield f"the weekday {term[0]} is {_names(ours)}, where `rq cron` has {_names(theirs)}"
            elif first == last or (field is _WEEKDAY and (first, last) == (7, 0)):
                yield f"the {field.name} {term[0]} is that one alone, where `rq cron` goes round them all"


def _names(weekdays: set[int]) -> str:
    return ",".join(_WEEKDAY.words[day] for day in sorted(weekdays))


def _split(text: str) -> list[str]:
    upper = text.strip().upper()
    fields = NICKNAMES.get(upper, upper).split()
    if zone := re.match(r"\s*(?:CRON_)?TZ\s*=\s*(\S*)", text, re.IGNORECASE):
        raise ValueError(f"{text!r} starts with a zone: take it out, and write timeZone: {zone[1]}")
    if interval := re.match(r"\s*@?every\b\s*(.*)", text, re.IGNORECASE):
        raise ValueError(f"{text!r} is an interval: in place of cron, write every: {interval[1] or '5m'}")
    if quote := re.search("[\"'\u2018\u2019\u201c\u201d]", text):
        raise ValueError(f"{text!r} has the quote {quote[0]} in it: use one pair of straight quotes")
    if len(fields) != 5:
        advice = "For seconds, or any fixed interval, write every: 30s in place of cron"
        if any(re.search(r"(?<!\S),|,(?!\S)", field) for field in fields):
            advice = "Put no space beside a comma"
        raise ValueError(
            f"{text!r} must have five fields (minute, hour, day, month, weekday), "
            f"or be @hourly, @daily, @weekly, @monthly or @yearly. {advice}"
        )
    for word in re.findall("[A-Z]{4,}", " ".join(fields[3:])):
        if word[:3] in (*_MONTH.words, *_WEEKDAY.words) and word[3:] != "L":  # FRIL is cronsim's to judge
            raise ValueError(f"{text!r} has a name of more than three letters: write {word[:3]}")
    if any(re.match(r"[HR]\b", field) for field in fields):
        raise ValueError(f"{text!r} leaves a value to chance, and all timers must agree: write a number")
    if re.fullmatch(r"\d+W|W\d+", fields[2]):
        raise ValueError(f"{text!r} asks for the nearest weekday, which is not supported: LW and MON#3 are")
    return [re.sub(r"(?<![^,])\?", "*", field) for field in fields]


def _rewrite(field: _Field, term: str) -> str:
    if field is _WEEKDAY:
        term = re.sub(r"(?<!SUN)-SUN", "-7", term)  # so SUN-SUN is one day, and 0-SUN all
        term = re.sub(r"^L(\d)$", r"\1L", term)
    elif field is _DAY:
        term = re.sub(r"-L\b", "-31", term)
    if not (parts := _TERM.fullmatch(term)):
        return term
    first, last = field.number(parts["first"]), field.number(parts["last"])
    if first is None or last is None or (first <= last and not parts["nth"]):
        return term
    # A range that runs backwards, such as 22-5 or FRI-MON, goes round the end.
    start, size = field.values.start, len(field.values)
    numbers = range(first, last + 1 + (size if first > last else 0), int(parts["step"] or 1))
    return ",".join(f"{start + (number - start) % size}{parts['nth'] or ''}" for number in numbers)
