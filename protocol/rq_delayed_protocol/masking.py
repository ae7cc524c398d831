"""Hides what looks like a secret in text that a job or an app has written. Each search takes linear time."""

import builtins
import re

MASK = "***"

_NAME = r"""(?: pass(?:word|wd|phrase) | secret | token | credential | authorization | cookie | signature
              | (?:api|access|account|encryption|license|master|private|secret|session|signing|ssh)[_-]?key
              | (?<![a-z])(?:auth|pwd|pass|pin|otp|cvv|sig|jwt)
            )s?(?: [_-]\w{1,30} | (?-i:[A-Z][a-z]\w{0,30}) | value | string | hash | \d )?"""
# Each of those names has one of these in it. Most text has none, and this tells many times faster.
_HINTS = "pass|secret|token|key|credential|auth|cookie|sig|jwt|pwd|pin|otp|cvv".split("|")  # noqa: SIM905
# As a keyword, an assignment or a header, in a URL's query, as the key of a dict or of JSON, and in a pair.
_SECRET_NAME = re.compile(
    rf"""{_NAME}(?: [ ]?=(?!=)[ ]? | \\?['"]:[ ]? | :[ ] | ['"],[ ](?=b?['"]) )""", re.IGNORECASE | re.VERBOSE
)
# Or a command's option, as in the arguments that `CalledProcessError` quotes.
_START_OF_A_PAIR = re.compile(r"""(?:(?<!\w)\(b?['"]|['"]--)[\w-]+['"], \Z""")
# Before these colons stands no secret's name, but an exception's class. That has its module, at the start of
# a line or of an error that a line quotes, or else its name tells of a fault.
_FAULT = r"""(?: Invalid|Expired|Missing|Bad|Wrong|Unknown|Malformed|Revoked|Incorrect|Weak|Stale|Mismatch
               | Rejected|Denied|Refused|Failed|Required|Unsupported|NotFound )"""
_CLASS = re.compile(
    rf"""(?: (?: (?m:^)[ |]* | failed:[ ] | raised[ ] )(?:[\w<>]+\.)+[A-Z][a-z][A-Za-z0-9]*
           | (?m:^)[ |]*(?:[\w<>]+\.)+[A-Z]+[a-z][A-Za-z0-9]*
           | \b(?:{_FAULT}|No)[A-Z][A-Za-z]*
           | \b[A-Z][A-Za-z0-9]*(?:{_FAULT}|Error|Exception|Failure|Warning)
         ):[ ]\Z""",
    re.VERBOSE,
)
# Such a class's message may be the secret itself: letters and digits that stand alone, or a long run of them.
_SECRET_AS_MESSAGE = re.compile(
    r"""b?['"]?(?: (?=\S{0,200}\d)(?=\S{0,200}[A-Za-z])(?:\S{6,200}(?m:$)|[\w.+/=-]{16}) | eyJ )""",
    re.VERBOSE,
)
_OUR_WORDS_ON_REDIS = "refused the user or password: "
_NAME_CHARACTERS = 200

QUOTED = r"""b?'[^'\\\n]*(?:\\.[^'\\\n]*)*'?|b?"[^"\\\n]*(?:\\.[^"\\\n]*)*"?"""
# Brackets may nest, and so may quotes that are escaped. So one that opens hides the rest of its line.
# So does a header whose value has several words.
_VALUE = re.compile(
    rf"""{QUOTED} | (?:[\[{{\\]|[\w.]*\().* | (?i:(?<=cookie:[ ])|(?<=authorization:[ ]))[^'"\n]*
       | (?i:(?:bearer|basic|token)[ ])?[^\s&,;)'"]*""",
    re.VERBOSE,
)
_IN_URL = re.compile(r"(://[^\s/:]*:)[^\s/]+(?=@)")
_IN_CUT_URL = re.compile(r"(://[^\s/:@]{0,200}:)[^\s/@]{1,200}?(?=\.\.\.|…)")
_AS_USER_IN_URL = re.compile(r"(https?://)[\w.~%+=-]+(?=@)")
# A password with a slash makes a URL look like one with a port, or with an @ in its path.
_AFTER_COLON_IN_URL = re.compile(r"""(://([^\s/:\['"]*):)((?:(?!://)[^\s'"<>])+)""")
_PORT = re.compile(r"\d{1,5}|\$?\{.*\}|\$\w+|%\S*[sd]")
_SCHEME = re.compile(r"[a-z][a-z\d+]*\Z", re.IGNORECASE)
# These have no @ in their paths.
_SERVERS = ("redis", "valkey", "sentinel", "postg", "mysql", "mariadb", "mssql", "mongo", "amqp", "smtp")
_PASSWORD = re.compile(r"[^@]*(?:@[^/?,]*)?(?=@)|.*?(?=\.\.\.|…)")
_SERVERS_PASSWORD = re.compile(r"[^?,]*(?=@)")
_BEARER = re.compile(r"(?<=Bearer )[\w.~+/-]+=*")
_COUNT_OF_TOKENS = re.compile(r"tokens\w*\W{1,3}\d\Z", re.IGNORECASE)
_SWALLOWED_NAMES = 4


def mask_text(text: str, value: re.Pattern[str] = _VALUE) -> str:
    """For an error's message, a traceback, a checkpoint or a line of a log."""
    has_separator = "=" in text or ":" in text or "(" in text or "--" in text
    if has_separator and any(map(text.lower().__contains__, _HINTS)):
        text = _mask_values(text, value)
    if "Bearer " in text:
        text = _BEARER.sub(MASK, text)
    if "://" in text:
        text = _AFTER_COLON_IN_URL.sub(_mask_password_with_slash, text)
        for credentials in (_IN_URL, _IN_CUT_URL, _AS_USER_IN_URL):
            text = credentials.sub(rf"\1{MASK}", text)
    return text


def _mask_password_with_slash(url: re.Match[str]) -> str:
    start, user, rest = url.groups()
    head, slash, _ = rest.partition("/")
    found = _SCHEME.search(url.string, max(0, url.start() - 30), url.start())
    scheme = found[0].lower() if found else ""
    if not slash or scheme == "file" or user.startswith("git@"):
        return url[0]
    password = _SERVERS_PASSWORD.match(rest) if scheme.startswith(_SERVERS) else None
    if not password and "@" not in head and not _PORT.fullmatch(head):
        password = _PASSWORD.match(rest)
    return start + MASK + rest[password.end() :] if password else url[0]


def _mask_values(text: str, value: re.Pattern[str]) -> str:
    starts = [name.end() for name in _SECRET_NAME.finditer(text)]
    parts, shown_from = [], 0
    for index, start in enumerate(starts):
        # A value with no closing quote may have swallowed names, and the last ones' values may reach past it.
        later = index + _SWALLOWED_NAMES
        if (later < len(starts) and starts[later] < shown_from) or not _is_a_value(text, start):
            continue
        found = value.match(text, start)
        if found and found.end() > start:
            parts += [text[shown_from:start], MASK] if start > shown_from else []
            shown_from = max(shown_from, found.end())
    return "".join([*parts, text[shown_from:]])


def _is_a_value(text: str, start: int) -> bool:
    before = text, max(0, start - _NAME_CHARACTERS), start
    if _COUNT_OF_TOKENS.search(text, max(0, start - 40), start + 1):
        return False
    if text.startswith(", ", start - 2):
        return bool(_START_OF_A_PAIR.search(*before))
    if text.startswith(": ", start - 2) and _CLASS.search(*before):
        return bool(_SECRET_AS_MESSAGE.match(text, start))
    return not text.endswith(_OUR_WORDS_ON_REDIS, 0, start)


_OUR_OWN_WORDS = ("A job process died: ", "A job timed out: ", "The job returned Retry, ")
_CLASS_AND_PLACE = re.compile(r"(?P<kind>[^\W\d][\w.<>]*)(?: in [\w.<>]+)?(?: \(job [\w.<>]+\))?(?=:|\Z)")
# Only the last line of a long message may have been stored. That is not to be taken for a class.
_LOOKS_LIKE_A_CLASS = re.compile(r".*(?:Error|Exception|\.\w*error)|[a-z_\d]+\.(?:.*\.)?[A-Z][A-Za-z\d]*")
_NAMES_OF_CODE = re.compile(
    r": (?:(?:No module named|cannot import name|Can't get attribute|module '[\w.]+' has no attribute)"
    r" '[\w.]+'|Invalid attribute name: [\w.]+)"
)


def without_message(error: str) -> str:
    """The class and place from an error's line, for where no login guards it.

    Masking finds only a secret that has a name. So the message is left out, unless it names missing code.
    """
    if error.startswith(_OUR_OWN_WORDS):
        return mask_text(error.partition("\n")[0])
    head = _CLASS_AND_PLACE.match(error)
    if not head or not (_LOOKS_LIKE_A_CLASS.fullmatch(head["kind"]) or hasattr(builtins, head["kind"])):
        return "an error of unknown class"
    missing = _NAMES_OF_CODE.match(error, head.end())
    return head[0] + (missing[0] if missing else "")
