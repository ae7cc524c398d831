"""The chart as Helm renders it, with no cluster."""

import re

import yaml

from support.cluster import CHART, run

ALERTS = CHART / "files" / "alerts.yaml"


def rendered(*values):
    return list(filter(None, yaml.safe_load_all(run("helm", "template", "rq", str(CHART), *values))))


def of_kind(kind, *values):
    return [obj for obj in rendered(*values) if obj["kind"] == kind]


def metrics_in_alerts():
    rules = yaml.safe_load(ALERTS.read_text())["groups"][0]["rules"]
    return {name for rule in rules for name in re.findall(r"rq_delayed_\w+", rule["expr"])}
