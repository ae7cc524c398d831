import os

from compat.site.settings import ALLOWED_HOSTS, DATABASES, SECRET_KEY  # noqa: F401

INSTALLED_APPS = ["django_rq"]
ROOT_URLCONF = "transactions.django_rq_suite"
DATABASES = {"default": DATABASES["default"], "other": dict(DATABASES["default"])}
RQ_QUEUES = {
    "default": {"URL": os.environ["RQ_REDIS_URL"], "DEFAULT_TIMEOUT": 777},
    "slow": {"URL": os.environ["RQ_REDIS_URL"], "DEFAULT_TIMEOUT": "2h", "DEFAULT_RESULT_TTL": 66},
}
RQ = {"QUEUE_CLASS": "rq_delayed.django.Queue", "DEFAULT_RESULT_TTL": 55}
