import os

SECRET_KEY = "for tests"
ALLOWED_HOSTS = ["127.0.0.1"]
INSTALLED_APPS = ["compat.site", "django_rq", "django_tasks_rq"]  # ours first, so that its rqworker wins
ROOT_URLCONF = "compat.site.urls"
DEFAULT_AUTO_FIELD = "django.db.models.AutoField"
DATABASES = {
    "default": {
        "ENGINE": "django.db.backends.postgresql",
        "HOST": "127.0.0.1",
        "PORT": os.environ["POSTGRES_PORT"],
        "USER": "postgres",
        "NAME": "postgres",
        "CONN_MAX_AGE": int(os.environ.get("CONN_MAX_AGE", "0")),
    }
}
RQ_QUEUES = {name: {"URL": os.environ["RQ_REDIS_URL"]} for name in ("high", "default", "tasks")}
RQ_EXCEPTION_HANDLERS = ["compat.site.reports.record_failure"]
TASKS = {"default": {"BACKEND": "django_tasks_rq.RQBackend", "QUEUES": ["tasks"]}}
