import time

from yarl import URL

from rq_delayed_operator import names
from rq_delayed_operator.control.pulse import SILENT_SECONDS, Pulse


def watch(pulse, kind, scope):
    root = "apis" if "/" in kind.api_version else "api"
    pulse.note(
        URL(f"https://api.invalid/clusters/a/{root}/{kind.api_version}{scope}/{kind.plural}?watch=true")
    )


def test_a_watch_is_missing_until_its_first_request_in_each_namespace():
    pulse = Pulse(["shop", "billing"])
    for kind in names.WATCHED_KINDS:
        watch(pulse, kind, "/namespaces/shop")
        if kind is not names.POD:
            watch(pulse, kind, "/namespaces/billing")
    assert pulse.missing(time.monotonic()) == ["/v1/namespaces/billing/pods"]


def test_a_watch_that_falls_silent_is_missing():
    pulse = Pulse([])
    for kind in names.WATCHED_KINDS:
        watch(pulse, kind, "")
    assert pulse.missing(time.monotonic() + SILENT_SECONDS - 10) == []
    assert len(pulse.missing(time.monotonic() + SILENT_SECONDS + 1)) == len(names.WATCHED_KINDS)
