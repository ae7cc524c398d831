import os

SECRET_KEY = "for tests"
INSTALLED_APPS = ["django_rq", "compat.site"]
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
RQ_QUEUES = {"default": {"URL": os.environ["RQ_REDIS_URL"]}}
