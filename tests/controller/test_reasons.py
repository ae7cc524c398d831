"""The manual has every reason and Event, and no other. mypy holds the code to these lists."""

import re
from typing import get_args

from rq_delayed_operator import reasons
from rq_delayed_protocol.load import WarningReason
from support import manual

SECTIONS = manual.sections(manual.ROOT / "docs/reference/conditions.md")


def documented(*headings, marked=""):
    rows = (
        row for heading in headings for row in re.findall(r"^\| (`.*?) \|", SECTIONS[heading], re.MULTILINE)
    )
    return {reason for row in rows if marked in row for reason in re.findall(r"`(\w+)`", row)}


def test_every_reason_of_a_condition_is_explained():
    known = {*get_args(reasons.Reason), *get_args(WarningReason)}
    assert documented("Why it is not ready", "Other reasons") == known
    assert documented("Why it is not ready", marked="●") == set(get_args(reasons.Stalling))


def test_every_event_is_explained():
    assert documented("Events") == set(get_args(reasons.EventReason))
