"""An RQ settings module that loads the jobs, Sentry, and a Django project as `startproject` makes it."""

import django
from django.conf import settings

import speed.apps.sentry_on
import speed.apps.work  # noqa: F401

PARTS = ("admin", "auth", "contenttypes", "sessions", "messages", "staticfiles")

settings.configure(
    INSTALLED_APPS=[f"django.contrib.{part}" for part in PARTS],
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}},
)
django.setup()
