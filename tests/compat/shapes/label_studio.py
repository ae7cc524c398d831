"""django-rq's command and RQ's own classes, under Sentry. The app stops jobs by RQ's command."""

import sentry_sdk
from django.core.management import execute_from_command_line
from sentry_sdk.integrations.rq import RqIntegration

from compat.shapes import called, set_up_django


def report(event, hint):
    if "exception" in event:
        called(f"Sentry hears of {event['exception']['values'][-1]['type']}")


if __name__ == "__main__":
    options = {"integrations": [RqIntegration()], "default_integrations": False, "send_client_reports": False}
    sentry_sdk.init("http://key@127.0.0.1:1/1", before_send=report, **options)  # which drops each event
    set_up_django("critical", "high", "default", "low")
    execute_from_command_line()
