"""Sentry marks each span that an exception leaves as failed, unless it knows that for control flow."""

import sys


def excuse_in_sentry(*classes: type[BaseException]) -> None:
    """As its own integrations do for Celery's `Retry` and the like."""
    if register := getattr(sys.modules.get("sentry_sdk.utils"), "_register_control_flow_exception", None):
        register(list(classes))
