import os

SECRET_KEY = "for tests"
INSTALLED_APPS = ["django.contrib.auth", "django.contrib.contenttypes", "django_rq"]
# In a file, so that another thread's connection would not see what a test has not committed.
DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "TEST": {"NAME": "test.sqlite3"}}}
RQ_QUEUES = {"default": {"URL": os.environ["RQ_REDIS_URL"]}}
