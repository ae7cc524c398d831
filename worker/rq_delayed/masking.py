"""Hides what looks like a secret in a job's text. RQ copies a job's arguments into its description."""

import re

MASK = "***"

_NAME = r"(?:pass(?:word|wd|phrase)|secret|token|(?:api|access|private|secret|session|signing)[_-]?key"
_NAME += r"|credentials?|authorization|cookie|(?<![a-z])(?:auth|pwd|pass|pin|otp|cvv))(?:[_-]\w{1,30}|\d)?"
# As a keyword, an assignment or a header, in a URL's query, and as the key of a dict or of JSON.
_SECRET_NAME = re.compile(rf"""{_NAME}(?: ?=(?!=) ?|['"]: ?|: )""", re.IGNORECASE)
_QUOTED = r"""b?'(?:\\.|[^'\\\n])*'?|b?"(?:\\.|[^"\\\n])*"?"""
# RQ cuts an argument after 75 characters, wherever that is. One without quotes runs up to the next name.
_VALUE_IN_CALL = re.compile(rf"""(?s:.{{75}})\.\.\.|{_QUOTED}|(?s:.*?)(?=, \w+=|\)?\Z)""")
# Brackets may nest, so one that opens hides the rest of its line.
_VALUE_IN_TEXT = re.compile(rf"""{_QUOTED}|[\[{{(].*|(?i:(?:bearer|basic|token) )?[^\s&,;)'"]*""")
# The text may have been cut before the @.
_IN_URL = re.compile(r"(://[^\s/:@]{0,200}:)(?:[^\s/]{1,200}(?=@)|[^\s/]{1,200}?(?=\.\.\.|…))")


def mask_description(description: str, function: str | None, *, hides_arguments: bool) -> str:
    if not hides_arguments:
        return _mask(description, _VALUE_IN_CALL)
    return f"{function}(…)" if function else "(hidden)"  # one that a producer wrote may hold arguments too


def mask_text(text: str) -> str:
    """For an error's message, a traceback or a checkpoint."""
    return _mask(text, _VALUE_IN_TEXT)


def _mask(text: str, value: re.Pattern[str]) -> str:
    parts, shown_from = [], 0
    for name in _SECRET_NAME.finditer(text):
        found = value.match(text, name.end())
        if found and found.end() > name.end():
            # A value with no closing quote may have swallowed this name. Its value is hidden too.
            parts += [text[shown_from : name.end()], MASK] if name.end() > shown_from else []
            shown_from = max(shown_from, found.end())
    return _IN_URL.sub(rf"\1{MASK}", "".join([*parts, text[shown_from:]]))
