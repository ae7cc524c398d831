"""Reads a running timer as Prometheus does."""

from prometheus_client.parser import text_string_to_metric_families


def metrics(timer):
    status, text = timer.get("/metrics", lambda reply: reply.read().decode())
    assert status == 200
    samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
    return {
        (sample.name.removeprefix("rq_delayed_"), *sorted(sample.labels.values())): sample.value
        for sample in samples
    }
