"""What tests of timers share."""

from prometheus_client.parser import text_string_to_metric_families

# Every option of a schedule whose edit keeps its cursor.
RUN_OPTIONS = {
    "retry": {"max": 2, "intervalSeconds": [60, 600]},
    "resultTTLSeconds": 86400,
    "failureTTLSeconds": 604800,
    "description": "Nightly report ✓",
    "meta": {"team": {"name": "billing", "floors": [1, 2.5]}},
    "onSuccess": "not_installed.cheer",
    "onFailure": "not_installed.alert",
    "onStopped": "not_installed.tidy",
}


def metrics(timer):
    """Reads a running timer as Prometheus does."""
    status, text = timer.get("/metrics", lambda reply: reply.read().decode())
    assert status == 200
    samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
    return {
        (sample.name.removeprefix("rq_delayed_"), *sorted(sample.labels.values())): sample.value
        for sample in samples
    }
