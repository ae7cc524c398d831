"""Each module is a worker class and a start command, built as one public app's are."""

import os

from redis import Redis

from support.journal import Journal


def called(what):
    Journal().write("call", what)


def connect():
    return Redis.from_url(os.environ["RQ_REDIS_URL"])


def set_up_django(*queues, **rq_settings):
    import django
    from django.conf import settings

    settings.configure(
        INSTALLED_APPS=["django_rq"],
        DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "db"}},
        RQ_QUEUES={name: {"URL": os.environ["RQ_REDIS_URL"], "DEFAULT_TIMEOUT": 180} for name in queues},
        RQ=rq_settings,
    )
    django.setup()
