"""The manual's tables of alerts."""

import re

import yaml

from support import manual
from support.chart import ALERTS


def test_the_manual_gives_each_alerts_delay_and_severity():
    page = (manual.ROOT / "docs/reference/concerns.md").read_text()
    rows = re.findall(r"^\| `(?:RQDelayed)?(\w+)` \|.*\| (.+) \|$", page, re.MULTILINE)
    documented = {"RQDelayed" + name.replace("UnservedQueue", "QueuesUnserved"): when for name, when in rows}
    assert documented == {
        rule["alert"]: rule.get("for", "At once").replace("m", " min")
        + {"warning": "", "critical": ", critical"}[rule["labels"]["severity"]]
        for rule in yaml.safe_load(ALERTS.read_text())["groups"][0]["rules"]
    }
