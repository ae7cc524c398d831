"""The metrics of the timer and the operator, from their declarations."""

from collections.abc import Iterator, Mapping

from reference.markdown import code, described, prose, table
from rq_delayed.timer import metric_names as of_timer
from rq_delayed_operator.control import metrics as of_operator
from rq_delayed_protocol.metrics import Declaration

SOURCE = "the timer's metric_names.py and the operator's metrics.py"

INTRODUCTION = """\
# Metrics

This page lists the Prometheus metrics of the timer and the operator.
[Set up metrics and alerts](../how-to/monitor.md) shows how to scrape them."""

TIMER = """\
## The timer

The timer is the process that moves due jobs to their queues. It serves `/metrics` on its `--port`, which
in a cluster is 9470, named `http`. The figures come from Redis, so they exist with no worker alive. Every
timer of a resource reports the same figures, so aggregate its replicas with `max`.

Counters and histograms cover only the jobs that rq-delayed's workers have run. A worker saves its
histograms once a second, so a crash loses up to a second of them. In a label, a byte that isn't UTF-8 is
written like `\\xe9`."""

OPERATOR = """\
## The operator

The operator serves `/metrics` on port 8080, with the usual `process_` metrics beside these. An operator
that stands by has only the first."""


def blocks() -> Iterator[str]:
    yield from (INTRODUCTION, TIMER, listing(of_timer.PREFIX, of_timer.METRICS))
    yield from (OPERATOR, listing(of_operator.PREFIX, of_operator.METRICS))


def listing(prefix: str, metrics: Mapping[str, Declaration]) -> str:
    rows = (
        [
            code(prefix + name + ("_total" if metric.kind == "counter" else "")),
            metric.kind,
            ", ".join(map(code, metric.labels)),
            prose(described(prefix + name, metric.description)),
        ]
        for name, metric in metrics.items()
    )
    return table(["Metric", "Type", "Labels", "Description"], rows)
