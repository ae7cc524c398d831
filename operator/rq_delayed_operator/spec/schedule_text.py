"""What the API server can tell about cron text, intervals and zones, at `kubectl apply`.

The timer stays the judge. These checks refuse only what a timer of any release would refuse too, so a form
that the timer learns must be added here. tests/cluster/test_schedule_rules.py compares the two.
"""

from rq_delayed_operator.names import Object

# Python takes these for white space, or capitalises them to ASCII. Text that has one is left to the timer.
_UNUSUAL = r"[\v\x1c-\x1f\x85\x{131}\x{17f}]|[^\PZ ]"
_FIVE_FIELDS = r"^\s*(\S+\s+){4}\S+\s*$"
_NICKNAME = r"^\s*@(hourly|daily|midnight|weekly|monthly|yearly|annually)\s*$"
_ZONE_FIRST = r"^\s*(CRON_)?TZ\s*="
_INTERVAL = r"^\s*@?every\b"
_MONTH = "0*([1-9]|1[0-2])|JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC"
_WEEKDAY = "0*[0-7]|SUN|MON|TUE|WED|THU|FRI|SAT"


def _term(value: str, *, ending: str = "") -> str:
    """One item of a field's list: any value, one value or a range, maybe with a step."""
    return rf"([*?]|({value})(-({value}))?)(/0*[1-9]\d*{ending})?"


_FIELDS = [
    ("minute", _term(r"0*[1-5]?\d"), "0 to 59"),
    ("hour", _term(r"0*(1?\d|2[0-3])"), "0 to 23"),
    ("day", _term(r"0*([1-9]|[12]\d|3[01])|LW?"), "1 to 31, L or LW"),
    ("month", _term(_MONTH), "1 to 12 or JAN to DEC"),
    ("weekday", _term(_WEEKDAY, ending="|#0*[1-5]") + "|0*[0-7]L|L[0-7]", "0 to 7, SUN to SAT, MON#2 or 5L"),
]


def _matches(*patterns: str) -> str:
    return f"self.matches(r'(?i){'|'.join(patterns)}')"


def _unless_unchanged(message_by_rule: dict[str, str], *, good: str) -> Object:
    """A stored value passes. Before Kubernetes 1.33, a rule that it broke would block the status too."""
    # Kubernetes 1.29 drops optionalOldSelf, and would not compile orValue without dyn.
    unchanged = f"self == dyn(oldSelf).orValue('{good}')"
    return {
        "x-kubernetes-validations": [
            {"rule": f"{unchanged} || {rule}", "message": message, "optionalOldSelf": True}
            for rule, message in message_by_rule.items()
        ]
    }


_CRON_RULES = {
    f"!{_matches(_ZONE_FIRST)}": "cron starts with a zone: take it out, and write it as timeZone",
    f"!{_matches(_INTERVAL)}": "cron is an interval: in place of cron, write every, such as every: 5m",
    _matches(_FIVE_FIELDS, _NICKNAME, _ZONE_FIRST, _INTERVAL, _UNUSUAL): (
        "cron must have five fields (minute, hour, day, month, weekday), "
        "or be @hourly, @daily, @weekly, @monthly or @yearly. For seconds, use every"
    ),
    **{
        f"!{_matches(_FIVE_FIELDS)} || "
        + _matches(rf"^\s*(\S+\s+){{{place}}}({term})(,({term}))*(\s|$)", _UNUSUAL): (
            f"cron has a bad {name}: it takes {values}, in lists, ranges and steps such as 1,5-9/2"
        )
        for place, (name, term, values) in enumerate(_FIELDS)
    },
}
# The API server takes rules only for text of a bounded length. All numbers, listed one by one, take 360.
CRON = {"maxLength": 1024, **_unless_unchanged(_CRON_RULES, good="@daily")}

# Its cost keeps CEL from matching a value that may be a number too. So these are patterns, which have no
# message: the API server quotes them, and the name of each one's group says what is wanted.
_NUMBER = r"\d*\.?\d+"
_UNIT = "ms|milliseconds?|s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?|w|weeks?"
_DURATION = rf"(?i)^\s*({_NUMBER}|({_NUMBER}\s*({_UNIT})\s*)+)\s*$"
EVERY: Object = {
    "allOf": [
        {"pattern": f"(?P<a_duration_such_as_90s_or_1h30m>{_DURATION})|{_UNUSUAL}"},
        {"pattern": "(?P<at_least_1_second>[1-9])"},
    ],
    "minimum": 1,
}

# CEL could look a zone up, but only in its exact case, and in the API server's own list, which may be older
# than the timer's. New zones only ever come in these areas.
_AREAS = "Africa America Antarctica Arctic Asia Atlantic Australia Etc Europe Indian Pacific"
_OTHER_FOLDERS = "Brazil Canada Chile Mexico US SystemV posix right"
_ZONES_WITHOUT_AREA = (
    "CET CST6CDT Cuba EET EST EST5EDT Egypt Eire Factory GB GB-Eire GMT GMT[-+]?0 Greenwich HST Hongkong "
    "Iceland Iran Israel Jamaica Japan Kwajalein Libya MET MST MST7MDT NZ NZ-CHAT Navajo PRC PST8PDT Poland "
    "Portugal ROC ROK Singapore Turkey UCT UTC Universal W-SU WET Zulu localtime posixrules"
)
_ZONE = rf"^(({_AREAS} {_OTHER_FOLDERS})/\S+|{_ZONES_WITHOUT_AREA})$".replace(" ", "|")
TIME_ZONE = _unless_unchanged(
    {_matches(_ZONE): "timeZone is unknown: use a name like Europe/Berlin"}, good="UTC"
)
